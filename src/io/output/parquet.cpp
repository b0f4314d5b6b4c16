#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "io/formats/parquet_module.hpp"
#include "io/output/table.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {
namespace {

using parquet_module::Column;

/// Of columns that have no names: whether they are to be one list column.
bool is_one_list(const Shape& shape, const Labels& labels) {
  // Readers are slow on very many columns.
  constexpr size_t most_columns = 10'000;
  return shape.axes().size() > 1 && (labels.rows_are_vectors || shape.columns() > most_columns);
}

/// For columns that have no names. None, if they are to be one list column.
std::vector<std::string> default_names(const Writing& writing, const std::string& name) {
  const Shape& shape = writing.array.shape();
  if (shape.axes().size() < 2) return {name};
  std::vector<std::string> names(is_one_list(shape, writing.labels) ? 0 : shape.columns());
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);
  return names;
}

/// The row groups, which never follow --memory. Arrow holds the metadata of each column of each
/// group until the end, so a wide table gets larger groups. A column of a group is written whole.
Split row_groups(size_t rows, size_t width, size_t element_bytes, bool is_list) {
  const size_t row_bytes = std::max<size_t>(width, 1) * element_bytes;
  if (is_list) return {{0, rows}, ceil_div(4 * mib, row_bytes)};
  constexpr size_t usual_chunks = 8 * kib;
  const size_t groups = std::max<size_t>(usual_chunks / std::max<size_t>(width, 1), 1);
  const size_t group_rows =
      std::clamp(ceil_div(rows, groups), ceil_div(32 * mib, row_bytes), ceil_div(gib, row_bytes));
  return {{0, rows}, std::min(group_rows, 256 * kib)};
}

/// Gives the columns of a row group one after the other, though the array is stored by rows. A
/// group that is larger than the buffer goes through a scratch file, in transposed blocks of rows.
class GroupColumns {
 public:
  GroupColumns(const Writing& writing, size_t width)
      : writing_(writing), width_(width), size_(size_of(writing.array.dtype())) {}

  void load(Range rows) {
    blocks_ = {{0, rows.count}, ceil_div(writing_.buffer_bytes, width_ * size_)};
    band_ = {};
    for (size_t i = 0; i < blocks_.parts(); ++i) {
      const Range block = blocks_[i];
      values_.resize(block.count * width_ * size_);
      writing_.array.read({(rows.first + block.first) * width_, block.count * width_},
                          values_.data());
      if (blocks_.parts() == 1) return;
      turned_.resize(values_.size());
      for (size_t column = 0; column < width_; ++column) {
        copy_runs(&values_[column * size_], width_ * size_, &turned_[column * block.count * size_],
                  size_, block.count, size_);
      }
      if (!scratch_) scratch_ = File::scratch(folder_of(writing_.file.name()));
      scratch_->write(block.first * width_ * size_, turned_);
    }
  }

  /// Copies the first `bytes` of each of its elements.
  void copy(size_t column, size_t bytes, std::byte* to) {
    if (blocks_.parts() == 1) {
      return copy_runs(&values_[column * size_], width_ * size_, to, bytes, blocks_.whole.count,
                       bytes);
    }
    if (column >= band_.end()) read_band(column);
    for (size_t i = 0; i < blocks_.parts(); ++i) {
      const Range block = blocks_[i];
      const size_t place = block.first * band_.count + (column - band_.first) * block.count;
      copy_runs(&values_[place * size_], size_, to + block.first * bytes, bytes, block.count,
                bytes);
    }
  }

 private:
  /// As many columns from `first` on as fill the buffer, block by block.
  void read_band(size_t first) {
    const size_t column_bytes = blocks_.whole.count * size_;
    band_ = {first, std::clamp<size_t>(writing_.buffer_bytes / column_bytes, 1, width_ - first)};
    values_.resize(band_.count * column_bytes);
    for (size_t i = 0; i < blocks_.parts(); ++i) {
      const Range block = blocks_[i];
      scratch_.value().read((block.first * width_ + first * block.count) * size_,
                            std::span(values_).subspan(block.first * band_.count * size_,
                                                       block.count * band_.count * size_));
    }
  }

  const Writing& writing_;
  size_t width_;
  size_t size_;
  Split blocks_{};
  Range band_{};
  std::vector<std::byte> values_;
  std::vector<std::byte> turned_;
  std::optional<File> scratch_;
};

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

size_t parquet_writer_bytes(const Shape& shape, size_t element_bytes, const Labels& labels,
                            size_t buffer_bytes) {
  const bool has_names =
      !labels.columns.empty() || (labels.axes.size() > 1 && !labels.axes.back().texts.empty());
  const bool is_list = !has_names && is_one_list(shape, labels);
  const size_t width = shape.columns();
  const Split groups = row_groups(shape.rows(), width, element_bytes, is_list);
  // These were measured with Arrow: a column in the schema, a column of a group in the footer, and
  // an item of a list, whose row is never split between pages.
  constexpr size_t column_bytes = 2 * kib;
  constexpr size_t chunk_bytes = 2 * kib;
  constexpr size_t item_bytes = 48;
  const size_t group_bytes = std::min(groups.part_size, shape.rows()) * width * element_bytes;
  if (is_list) return groups.parts() * chunk_bytes + group_bytes + width * item_bytes;
  return width * (column_bytes + groups.parts() * chunk_bytes) +
         2 * std::min(group_bytes, buffer_bytes);
}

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
  const Split groups = row_groups(table.rows, width, size, names.empty());
  GroupColumns values(writing, width);
  std::vector<std::byte> column;
  for (size_t group = 0; group < groups.parts(); ++group) {
    const Range rows = groups[group];
    writer->begin_group();
    if (has_keys) write_keys(*writer, labels, table.numeric_keys, rows);
    if (names.empty()) {
      column.resize(rows.count * width * size);
      array.read({rows.first * width, rows.count * width}, column.data());
      writer->write_numbers(column.data(), rows.count, width);
      continue;
    }
    values.load(rows);
    for (size_t i = 0; i < names.size(); ++i) {
      if (const auto integers = long_integers_of(writing.fields, i); !integers.empty()) {
        writer->write_texts(as_decimals(integers.subspan(rows.first, rows.count)));
        continue;
      }
      const size_t own_size = size_of(writing.dtype_at(i));
      column.resize(rows.count * own_size);
      values.copy(i, own_size, column.data());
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
