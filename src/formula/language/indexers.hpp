#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "formula/language/call.hpp"
#include "formula/language/label_index.hpp"
#include "formula/language/positions.hpp"

// What stands for an axis in sel(), isel(), interp() or brackets.
namespace gpubatch::formula {

/// One label or position, a list of them, or an array.
struct Indexer {
  io::Axis items;                 ///< In row order.
  std::vector<Dimension> axes{};  ///< A list has one, with no name.
  std::vector<io::Axis> scalars{};

  /// Works its values out at once.
  static Indexer of(Builder& builder, const Expression& written);
  static Indexer of(Builder& builder, const Expression& place, const Value& value);

  [[nodiscard]] bool is_mask() const { return items.dtype == DType::boolean; }
  /// The positions that it numbers, where -1 is the last, or for which it is true.
  [[nodiscard]] Lengths positions_along(Builder& builder, const Expression& place,
                                        const Dimension& axis) const;
};

/// The start, stop and step of a slice. Each is null if it is left out.
using SliceParts = std::array<const Expression*, 3>;
/// Nothing unless it is slice(...), or has colons.
std::optional<SliceParts> slice_parts(Builder& builder, const Expression& written);
/// Where a slice by position starts and how it steps, and its length.
std::pair<Along, size_t> slice_along(Builder& builder, const Expression& place,
                                     const SliceParts& parts, const Dimension& axis);

/// The number of axes if none has that name.
size_t place_of_name(const std::vector<Dimension>& axes, const std::string& name);
bool has_coordinate(const Dimension& axis);
/// Refuses unless each position of one stands for that of the other.
void require_same_axis(Builder& builder, const Expression& place, const Dimension& a,
                       const Dimension& b);

/// A coordinate that labels are sought in.
struct Coordinate {
  size_t axis;
  LabelIndex index;

  /// That of the axis of this name, which counts from 0 if it has none, or an auxiliary one.
  static Coordinate named(const Call& call, const Expression& place, const Value& value,
                          const std::string& name);
};

/// The argument of that name, or else NaN.
Value fill_of(const Call& call, const std::string& name);
/// From the arguments `method` and `tolerance`.
LabelIndex::Search search_of(const Call& call, const LabelIndex& index);

/// The positions that are taken along one axis.
struct Pick {
  size_t axis;
  io::Positions positions;
  /// The axes that they fill in row order: none for one position. One with no name stays `axis`.
  std::vector<Dimension> axes = {Dimension{}};
  std::vector<io::Axis> scalars{};
  std::optional<io::Axis> labels{};  ///< To stand in for those of the positions.

  static Pick by(const Indexer& indexer, size_t axis, const Lengths& positions);
};

/// As isel(): picks whose axes share a name go together point by point, and others do not.
Value selected(Builder& builder, const Expression& place, Value value, std::vector<Pick> picks,
               bool drops_scalars = false);

/// As NumPy's indexing by arrays, which broadcast. Their axes stand in for the first one that is
/// indexed, or come first.
Value indexed_by_arrays(Builder& builder, const Expression& place, Value value,
                        const std::vector<Pick>& picks, bool come_first);

}  // namespace gpubatch::formula
