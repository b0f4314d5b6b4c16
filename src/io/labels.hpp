#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/dtype.hpp"
#include "core/shape.hpp"

namespace gpubatch::io {

/// Units, calendar and the other attributes that are words.
using TextAttributes = std::map<std::string, std::string>;

/// The value of an attribute, or nothing.
std::string attribute_of(const TextAttributes& attributes, const std::string& name);

/// Every rank holds all the labels, so longer axes have a digest in their place.
inline constexpr size_t most_coordinates = size_t{1} << 21;
inline constexpr size_t most_names = size_t{1} << 20;

/// Stands for labels that are not held. It shows whether two axes agree, but cannot reorder one.
struct Digest {
  enum class Of { nothing, row_numbers, many_labels, undecoded_labels };

  Of of = Of::nothing;
  std::uint64_t hash = 0;
  double first = 0;  // The ends of many numbers, by which files are put in order.
  double last = 0;

  explicit operator bool() const { return of != Of::nothing; }
};

struct Axis;

/// What one axis holds of a coordinate that has several, such as lat(y, x). The coordinate thus
/// follows its axes through slices and transpositions, and is gone once any of them is.
struct GridAxis {
  std::string name{};
  std::uint64_t hash = 0;  // Of the cells. With the name, it tells one coordinate from another.
  size_t number = 0;       // Among the coordinate's axes, of which there are `rank`.
  size_t rank = 0;
  std::vector<size_t> offsets{};        // What each position adds to the number of a cell.
  std::shared_ptr<const Axis> cells{};  // Only the first axis has them.
};

/// One axis of an array, and what its positions stand for: numbers, texts or neither.
struct Axis {
  size_t length = 0;
  std::string name{};
  std::vector<std::string> texts{};
  DType dtype = DType::float64;
  std::string numbers{};  ///< elements of `dtype`
  TextAttributes attributes{};
  Digest digest{};
  // Of times that are stamped at the ends of their periods: where each starts. NaN for any other.
  std::vector<double> period_starts{};
  // Further coordinates along this axis, such as the latitude of each station.
  std::vector<Axis> auxiliary{};
  // True of a coordinate that has other axes too. Each number is then a sum of hashes over those.
  bool is_projection = false;
  // Coordinates that the files have along this axis, and that an output cannot be given.
  std::vector<std::string> omitted{};
  std::vector<GridAxis> grids{};
  std::vector<double> bounds{};  // Of its cells, if they are known: two for each position.

  [[nodiscard]] bool has_coordinates() const { return !texts.empty() || !numbers.empty(); }
  [[nodiscard]] bool has_own_labels() const { return has_coordinates() || digest; }
  [[nodiscard]] bool has_labels() const { return has_own_labels() || !auxiliary.empty(); }
  [[nodiscard]] long double number(size_t position) const;
  /// Makes these its numbers, as float64.
  void set_numbers(const std::vector<double>& values);
  /// A coordinate as a message shows it.
  [[nodiscard]] std::string shown(size_t position) const;
  /// The axis of just those positions.
  [[nodiscard]] Axis at(const std::vector<size_t>& positions) const;
};

/// Null if none has that name.
const Axis* find_named(const std::vector<Axis>& axes, const std::string& name);

/// A coordinate of several axes.
struct GridCoordinate {
  Axis cells;                // In row order, with the coordinate's name and attributes.
  std::vector<size_t> axes;  // Their numbers in the array, in the coordinate's own order.
};

/// Those that have all their axes among these.
std::vector<GridCoordinate> grid_coordinates(const std::vector<Axis>& axes);
/// Gives these axes a coordinate whose `cells` are in their row order. For one axis, that is an
/// auxiliary one.
void add_coordinate(const std::vector<Axis*>& axes, Axis cells);
/// Removes all that an axis holds of the coordinate of that name, unless it is its own.
void drop_coordinate(Axis& axis, const std::string& name);

/// What an array's values are, and what its rows and columns stand for.
struct Labels {
  /// The header of a table. A name that does not decode is not UTF-8, and fails where it is used.
  std::vector<std::string> columns{};
  std::string rows{};  ///< heads its column of row names, or in an output of row numbers
  std::vector<std::string> row_names{};
  Digest row_digest{};  // In place of too many of them, or of 0, 1, 2 and so on.

  /// Of a grid. An output may have more of them than its shape, which then flattens some.
  std::vector<Axis> axes{};
  std::vector<Axis> scalars{};  // Coordinates of the whole array, such as the time of a map.
  std::string name{};           ///< of the variable
  TextAttributes attributes{};
  bool rows_are_vectors = false;  ///< as in a list column

  /// Of a column that is read as keys: the text that each value stands for, sorted.
  std::vector<std::string> keys{};
  bool keys_are_numbers = false;  ///< such as 007, so arithmetic may use them too
  bool are_flags = false;         ///< the values are True, False or missing, as 1, 0 and NaN
};

/// One for each axis of the array, whether its labels are a table's, a grid's or none.
std::vector<Axis> axes_of(const Labels& labels, const Shape& shape);

/// The axes of an array's rows, and those of its columns.
std::vector<Axis> row_axes(const Labels& labels, const Shape& shape);
std::vector<Axis> column_axes(const Labels& labels, const Shape& shape);

/// The names of the coordinates that are known to exist, and whose values are not held.
std::set<std::string> omitted_coordinates(const Labels& labels);

/// The labels of an output with these two groups of axes.
Labels grid_labels(std::vector<Axis> rows, const std::vector<Axis>& columns = {});

}  // namespace gpubatch::io
