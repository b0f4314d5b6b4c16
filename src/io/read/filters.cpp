#include "io/read/filters.hpp"

#include <array>
#include <cmath>
#include <cstdint>

#include "io/read/cast.hpp"
#include "io/read/codecs.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {
namespace {

constexpr size_t filter_block = 1024;

/// Integers wrap around, so their low bytes are right in any width.
void undo_on_integers(const Filter& filter, Elements from, const Split& blocks, std::byte* to) {
  const size_t size = size_of(filter.decoded);
  std::array<std::int64_t, filter_block> numbers{};
  std::uint64_t sum = 0;
  for (size_t block = 0; block < blocks.parts(); ++block) {
    const Range part = blocks[block];
    convert(from.from(part.first), part.count, numbers.data());
    for (size_t i = 0; filter.kind == Filter::Kind::delta && i < part.count; ++i)
      numbers[i] = static_cast<std::int64_t>(sum += static_cast<std::uint64_t>(numbers[i]));
    copy_runs(reinterpret_cast<const std::byte*>(numbers.data()), sizeof(sum),
              to + part.first * size, size, part.count, size);
  }
}

/// Each step is rounded to `Arithmetic`, the type in which NumPy takes it.
template <class Arithmetic>
void undo_on_floats(const Filter& filter, Elements from, const Split& blocks, std::byte* to) {
  const auto rounded = [](double number) {
    return static_cast<double>(value_of(stored_as<Arithmetic>(number)));
  };
  const double scale = rounded(filter.scale);
  const double offset = rounded(filter.offset);
  std::array<double, filter_block> room{};
  double sum = -0.0;
  for (size_t block = 0; block < blocks.parts(); ++block) {
    const Range part = blocks[block];
    const std::span numbers(room.data(), part.count);
    convert(from.from(part.first), part.count, room.data());
    if (filter.kind == Filter::Kind::delta) {
      for (double& number : numbers) number = sum = rounded(sum + number);
    } else if (filter.kind == Filter::Kind::fixed_scale_offset) {
      for (double& number : numbers) number = rounded(rounded(number / scale) + offset);
    }
    if (!is_float(filter.decoded)) {
      for (double& number : numbers) number = std::trunc(number);
    }
    if (cast({DType::float64, reinterpret_cast<const std::byte*>(room.data())}, part.count,
             filter.decoded, to + part.first * size_of(filter.decoded), true))
      throw DamagedData("a filter gives a number that its type cannot hold");
  }
}

}  // namespace

void undo(const Filter& filter, std::span<const std::byte> from, std::span<std::byte> to) {
  const Elements elements{filter.encoded, from.data()};
  const Split blocks{{0, to.size() / size_of(filter.decoded)}, filter_block};
  const bool scales = filter.kind == Filter::Kind::fixed_scale_offset;
  if (!scales && !is_float(filter.encoded) && !is_float(filter.decoded))
    return undo_on_integers(filter, elements, blocks, to.data());
  const DType arithmetic = scales ? filter.encoded : common_type(filter.encoded, filter.decoded);
  visit(is_float(arithmetic) ? arithmetic : DType::float64, [&]<class Stored>(Stored) {
    if constexpr (is_float_type<Stored>)
      undo_on_floats<Stored>(filter, elements, blocks, to.data());
  });
}

}  // namespace gpubatch::io
