#include <fmt/format.h>

#include "core/error.hpp"
#include "io/formats/parquet_module.hpp"
#include "io/output/output_format.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {
namespace {

using parquet_module::Column;

std::vector<std::string> column_names(const Labels& labels, const Shape& shape) {
  if (!labels.columns.empty()) return labels.columns;
  if (labels.axes.size() == 2 && labels.axes[1].texts.size() == shape.columns())
    return labels.axes[1].texts;
  if (shape.axes().size() < 2) return {labels.name.empty() ? "values" : labels.name};
  // Readers are slow on very many columns.
  constexpr size_t most_columns = 10'000;
  std::vector<std::string> names(
      labels.rows_are_vectors || shape.columns() > most_columns ? 0 : shape.columns());
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);
  return names;
}

}  // namespace

void write_parquet(const Writing& writing) try {
  const Array& array = writing.array;
  const Labels& labels = writing.labels;
  const size_t width = array.shape().columns();
  const size_t size = size_of(array.dtype());
  const std::vector<std::string> names = column_names(labels, array.shape());
  const bool has_row_names =
      labels.row_names.size() == array.shape().rows() && !labels.rows.empty();
  std::vector<Column> columns;
  if (has_row_names) columns.push_back({labels.rows, Column::Holds::texts});
  for (const std::string& name : names)
    columns.push_back({name, Column::Holds::numbers, array.dtype()});
  if (names.empty())
    columns.push_back({labels.name.empty() ? "values" : labels.name, Column::Holds::numbers,
                       array.dtype(), 1, 1});

  const auto writer =
      parquet_module::load(writing.file.name()).create(writing.file.descriptor(), columns);
  const Split groups{{0, array.shape().rows()}, ceil_div(32 * mib, width * size)};
  std::vector<std::byte> values;
  std::vector<std::byte> column;
  for (size_t group = 0; group < groups.parts(); ++group) {
    const Range rows = groups[group];
    values.resize(rows.count * width * size);
    array.read({rows.first * width, rows.count * width}, values.data());
    writer->begin_group();
    if (has_row_names)
      writer->write_texts(std::span(labels.row_names).subspan(rows.first, rows.count));
    if (names.empty()) writer->write_numbers(values.data(), rows.count, width);
    for (size_t i = 0; i < names.size(); ++i) {
      column.resize(rows.count * size);
      copy_runs(&values[i * size], width * size, column.data(), size, rows.count, size);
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
