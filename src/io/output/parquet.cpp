#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "io/formats/parquet_module.hpp"
#include "io/output/table.hpp"
#include "io/read/reader.hpp"
#include "io/time_axis.hpp"

namespace gpubatch::io {
namespace {

using parquet_module::Column;

/// Of columns that have no names: whether they are to be one list column.
bool is_one_list(const Shape& shape, const Labels& labels) {
  return shape.axes().size() > 1 &&
         (labels.rows_are_vectors || shape.columns() > most_unnamed_columns);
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

/// Timestamps, if the calendar is Parquet's, and otherwise text.
Column column_of_dates(const std::string& name, const TimeScale& scale) {
  if (scale.calendar != Calendar::standard && scale.calendar != Calendar::proleptic)
    return {name, Column::Holds::texts};
  return {.name = name,
          .holds = Column::Holds::dates,
          .dtype = DType::int64,
          .tick_nanoseconds = scale.unit < microsecond ? 1 : 1000};
}

Column column_of(const KeyColumn& key) {
  if (key.numbers == nullptr || key.holds_durations()) return {key.heading, Column::Holds::texts};
  if (!key.dates) return {key.heading, Column::Holds::numbers, key.numbers->dtype};
  const auto is_julian = [reform = parse_instant("1582-10-15", Calendar::proleptic)](Instant it) {
    return it != no_instant && it < reform;
  };
  if (key.dates->calendar == Calendar::standard &&
      std::ranges::any_of(instants_of(*key.numbers), is_julian))
    return {key.heading, Column::Holds::texts};
  return column_of_dates(key.heading, *key.dates);
}

void write_dates(parquet_module::Writer& writer, const Column& column, const TimeScale& scale,
                 Elements times, size_t count) {
  std::vector<std::int64_t> ticks;
  std::vector<std::string> texts;
  for (size_t i = 0; i < count; ++i) {
    const auto instant = instant_in({times.dtype, times.data + i * size_of(times.dtype)}, scale);
    if (column.holds == Column::Holds::texts) {
      texts.push_back(
          instant ? iso_text(*instant, scale.calendar, common_step({*instant}, one_second)) : "");
      continue;
    }
    const Int128 tick = instant ? floor_div(*instant, column.tick_nanoseconds) : INT64_MIN;
    if (tick < INT64_MIN || tick > INT64_MAX)
      throw std::range_error("a date is beyond the range of its timestamps; name it .csv or .nc");
    ticks.push_back(static_cast<std::int64_t>(tick));
  }
  if (column.holds == Column::Holds::texts) return writer.write_texts(texts);
  writer.write_numbers(reinterpret_cast<const std::byte*>(ticks.data()), count, 1);
}

void write_keys(parquet_module::Writer& writer, const Column& column, const KeyColumn& key,
                Range rows) {
  if (column.holds == Column::Holds::texts) {
    std::vector<std::string> texts;
    for (size_t row = rows.first; row < rows.end(); ++row) texts.push_back(key.text(row));
    return writer.write_texts(texts);
  }
  const DType dtype = key.numbers->dtype;
  const auto* numbers =
      reinterpret_cast<const std::byte*>(&key.numbers->numbers[rows.first * size_of(dtype)]);
  if (key.dates) return write_dates(writer, column, *key.dates, {dtype, numbers}, rows.count);
  writer.write_numbers(numbers, rows.count, 1);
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
  // Parquet has no use for a column that counts the rows.
  if (!labels.rows.empty() && labels.row_names.size() != table.rows) table.keys.clear();
  std::vector<Column> columns;
  for (const KeyColumn& key : table.keys) columns.push_back(column_of(key));
  for (size_t i = 0; i < names.size(); ++i) {
    const bool is_long = !long_integers_of(writing.fields, i).empty();
    columns.push_back({names[i], is_long ? Column::Holds::long_integers : Column::Holds::numbers,
                       writing.dtype_at(i)});
    if (const auto& dates = table.dates_in(i)) columns.back() = column_of_dates(names[i], *dates);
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
    for (size_t i = 0; i < table.keys.size(); ++i)
      write_keys(*writer, columns[i], table.keys[i], rows);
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
      if (const auto& dates = table.dates_in(i)) {
        write_dates(*writer, columns[table.keys.size() + i], *dates,
                    {writing.dtype_at(i), column.data()}, rows.count);
      } else {
        writer->write_numbers(column.data(), rows.count, 1);
      }
    }
  }
  writer->finish();
} catch (const Error&) {
  throw;
} catch (const std::exception& error) {
  throw Error(fmt::format("cannot write {}: {}", writing.file.name(), error.what()));
}

}  // namespace gpubatch::io
