#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "io/formats/parquet_module.hpp"
#include "io/output/table.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {
namespace {

using parquet_module::Column;

/// For columns that have no names. None, if they are to be one list column.
std::vector<std::string> default_names(const Writing& writing, const std::string& name) {
  const Shape& shape = writing.array.shape();
  if (shape.axes().size() < 2) return {name};
  // Readers are slow on very many columns.
  constexpr size_t most_columns = 10'000;
  const bool is_list = writing.labels.rows_are_vectors || shape.columns() > most_columns;
  std::vector<std::string> names(is_list ? 0 : shape.columns());
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);
  return names;
}

std::span<const Int128> long_integers_of(const Fields& fields, size_t column) {
  if (fields.list.empty()) return {};
  return fields.of_element(column).long_integers;
}

/// As Parquet's decimals: in two's complement, with the highest byte first.
std::vector<std::string> as_decimals(std::span<const Int128> values) {
  std::vector<std::string> decimals;
  for (const Int128& value : values)
    std::ranges::reverse(
        decimals.emplace_back(reinterpret_cast<const char*>(&value), sizeof(value)));
  return decimals;
}

void write_keys(parquet_module::Writer& writer, const Labels& labels, const Axis* numeric,
                Range rows) {
  if (numeric == nullptr)
    return writer.write_texts(std::span(labels.row_names).subspan(rows.first, rows.count));
  const auto* numbers = reinterpret_cast<const std::byte*>(numeric->numbers.data());
  writer.write_numbers(numbers + rows.first * size_of(numeric->dtype), rows.count, 1);
}

}  // namespace

void write_parquet(const Writing& writing) try {
  const Array& array = writing.array;
  const Labels& labels = writing.labels;
  const std::string name = labels.name.empty() ? "values" : labels.name;
  TableLayout table(writing);
  if (table.names.empty()) table.name_columns(default_names(writing, name));
  const std::vector<std::string>& names = table.names;
  const size_t width = table.columns;
  const size_t size = size_of(array.dtype());
  const bool has_keys = labels.row_names.size() == table.rows && !table.key_heading.empty();
  std::vector<Column> columns;
  if (has_keys && table.numeric_keys != nullptr) {
    columns.push_back({table.key_heading, Column::Holds::numbers, table.numeric_keys->dtype});
  } else if (has_keys) {
    columns.push_back({table.key_heading, Column::Holds::texts});
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const bool is_long = !long_integers_of(writing.fields, i).empty();
    columns.push_back({names[i], is_long ? Column::Holds::long_integers : Column::Holds::numbers,
                       writing.dtype_at(i)});
  }
  if (names.empty()) columns.push_back({name, Column::Holds::numbers, array.dtype(), 1, 1});

  const auto writer =
      parquet_module::load(writing.file.name()).create(writing.file.descriptor(), columns);
  const Split groups{{0, table.rows}, ceil_div(32 * mib, width * size)};
  std::vector<std::byte> values;
  std::vector<std::byte> column;
  for (size_t group = 0; group < groups.parts(); ++group) {
    const Range rows = groups[group];
    values.resize(rows.count * width * size);
    array.read({rows.first * width, rows.count * width}, values.data());
    writer->begin_group();
    if (has_keys) write_keys(*writer, labels, table.numeric_keys, rows);
    if (names.empty()) writer->write_numbers(values.data(), rows.count, width);
    for (size_t i = 0; i < names.size(); ++i) {
      if (const auto integers = long_integers_of(writing.fields, i); !integers.empty()) {
        writer->write_texts(as_decimals(integers.subspan(rows.first, rows.count)));
        continue;
      }
      const size_t own_size = size_of(writing.dtype_at(i));
      column.resize(rows.count * own_size);
      copy_runs(&values[i * size], width * size, column.data(), own_size, rows.count, own_size);
      writer->write_numbers(column.data(), rows.count, 1);
    }
  }
  writer->finish();
} catch (const Error&) {
  throw;
} catch (const std::exception& error) {
  throw Error(fmt::format("cannot write {}: {}", writing.file.name(), error.what()));
}

}  // namespace gpubatch::io
