#include "io/output/cast_array.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "io/read/cast.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {
namespace {

long double number_at(Elements elements, size_t index) {
  return visit(elements.dtype, [&]<class Stored>(Stored) {
    return static_cast<long double>(value_of(elements.as<Stored>()[index]));
  });
}

std::optional<size_t> first_overflow(Elements from, Elements to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (std::isinf(number_at(to, i)) && !std::isinf(number_at(from, i))) return i;
  }
  return std::nullopt;
}

}  // namespace

CastArray::CastArray(const CastSource& source, const StoredTypes& types, std::string name,
                     const ThreadPool& threads)
    : source_(source), types_(types), name_(std::move(name)), threads_(threads) {
  if (types.may_round || !types.fields.list.empty()) return;
  const std::vector<Field>& fields = source.fields.list;
  for (size_t column = 0; column < fields.size(); ++column) {
    const std::vector<Int128>& values = fields[column].long_integers;
    for (size_t row = 0; row < values.size(); ++row) {
      if (static_cast<Int128>(static_cast<double>(values[row])) != values[row])
        refuse(row * fields.size() + column, fmt::to_string(values[row]), dtype());
    }
  }
}

void CastArray::read(Range elements, std::byte* to) const {
  const DType own = source_.elements.layout().dtype;
  const bool goes_by_field = source_.fields.are_mixed() || types_.fields.are_mixed();
  if (!goes_by_field && own == dtype()) {
    threads_.allow_interrupt();
    source_.elements.read(elements, to);
    return non_finite_.add({own, to}, elements.count);
  }
  const Split blocks{elements, 32 * kib};
  std::vector<std::byte> block(blocks[0].count * size_of(own));
  for (size_t i = 0; i < blocks.parts(); to += blocks[i++].count * size_of(dtype())) {
    threads_.allow_interrupt();
    source_.elements.read(blocks[i], block.data());
    if (goes_by_field) {
      cast_fields(blocks[i], block.data(), to);
    } else {
      cast_run({blocks[i].first, blocks[i].count}, {own, block.data()}, dtype(), to);
    }
  }
}

void CastArray::cast_fields(Range elements, const std::byte* from, std::byte* to) const {
  const Fields& fields = source_.fields;
  const size_t step = fields.list.size();
  const DType own = source_.elements.layout().dtype;
  const size_t from_size = size_of(own);
  const size_t to_size = size_of(dtype());
  const bool are_words = fields.are_mixed();
  std::vector<std::byte> gathered(ceil_div(elements.count, step) * from_size);
  std::vector<std::byte> stored(ceil_div(elements.count, step) * to_size);
  for (size_t i = 0; i < std::min(step, elements.count); ++i) {
    const StridedRun run{elements.first + i, ceil_div(elements.count - i, step), step};
    const DType source = are_words ? fields.of_element(run.first).word_dtype() : own;
    const DType target =
        types_.fields.list.empty() ? dtype() : types_.fields.of_element(run.first).dtype;
    copy_runs(from + i * from_size, step * from_size, gathered.data(), from_size, run.count,
              from_size);
    cast_run(run, {source, gathered.data()}, target, stored.data());
    copy_runs(stored.data(), size_of(target), to + i * to_size, step * to_size, run.count,
              size_of(target));
  }
}

void CastArray::cast_run(const StridedRun& run, Elements from, DType dtype, std::byte* to) const {
  std::optional<size_t> misfit = cast(from, run.count, dtype, to, types_.may_round);
  if (!misfit) {
    NonFinite found;
    found.add({dtype, to}, run.count);
    non_finite_.nans += found.nans;
    non_finite_.infinities += found.infinities;
    // A field's own type overflows as it would in NumPy.
    if (found.infinities > 0 && !types_.may_round && types_.fields.list.empty())
      misfit = first_overflow(from, {dtype, to}, run.count);
  }
  if (!misfit) return;
  const long double value = number_at(from, *misfit);
  refuse(run.first + *misfit * run.step,
         is_float(from.dtype) ? fmt::format("{:.17g}", value) : fmt::format("{:.0f}", value),
         dtype);
}

void CastArray::refuse(size_t index, const std::string& value, DType dtype) const {
  std::string advice;
  if (!types_.may_round && is_float(dtype)) {
    advice =
        fmt::format("; .csv and .parquet keep it, and --output-dtype {} rounds it", name_of(dtype));
  } else if (!types_.may_round && !types_.fields.list.empty()) {
    advice = "; give a wider --output-dtype";
  }
  throw InputError(fmt::format("cannot write {}: row {}, column {} is {}, which {} cannot hold{}",
                               name_, index / shape().columns(), index % shape().columns(), value,
                               name_of(dtype), advice));
}

}  // namespace gpubatch::io
