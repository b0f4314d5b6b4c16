#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/calendar.hpp"
#include "io/output/output_format.hpp"

namespace gpubatch::io {

/// Parquet's readers are slow on very many columns, so more than these make one list column.
inline constexpr size_t most_unnamed_columns = 10'000;

/// An array with this attribute has coordinates that are plain numbers among a table's first
/// columns too. Others leave those out, since a later step would take them for data.
inline constexpr const char* numeric_keys_attribute = "gpubatch_numeric_keys";

/// One of the first columns of a table, which say what its rows stand for. With neither numbers
/// nor texts, it counts the rows.
struct KeyColumn {
  std::string heading;
  const Axis* numbers = nullptr;
  std::span<const std::string> texts{};
  std::optional<TimeScale> dates{};  ///< If the numbers are times.
  Instant date_step = 0;  ///< It divides them all, and says how much of the clock to show.

  /// Of a coordinate.
  static KeyColumn of(const Axis& coordinate);

  [[nodiscard]] bool holds_durations() const;
  /// A date is in ISO's form, and a duration has its unit.
  [[nodiscard]] std::string text(size_t row) const;
};

/// An output as the rows and columns of CSV or Parquet.
struct TableLayout {
  explicit TableLayout(const Writing& writing);

  size_t rows;
  size_t columns;
  std::vector<KeyColumn> keys;
  std::vector<std::string> names;  ///< of the other columns, if they have any

  /// Gives the columns these names, or where one is taken, that name and a number.
  void name_columns(std::vector<std::string> wanted);
  /// If the values of that column are times.
  [[nodiscard]] const std::optional<TimeScale>& dates_in(size_t column) const {
    return dates_[dates_.size() == 1 ? 0 : column % dates_.size()];
  }

 private:
  std::vector<std::optional<TimeScale>> dates_;  // Of each field, or one for all.
};

/// Whether a table of that shape begins with the coordinates of its first axis.
bool has_coordinate_columns(const Labels& labels, const Shape& shape);

/// The time that an element stands for. Nothing if it is missing.
std::optional<Instant> instant_in(Elements element, const TimeScale& scale);

}  // namespace gpubatch::io
