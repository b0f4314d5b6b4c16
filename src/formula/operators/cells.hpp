#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "formula/tile_operator.hpp"

// Reductions whose boxes hold all the elements of their cells, and so need no partial.
namespace gpubatch::formula {

/// The positions along one axis, sorted by their groups. No group is empty.
struct Grouping {
  /// From the group of each position, which is `count` for none.
  Grouping(size_t grouped_axis, std::span<const Word> groups, size_t count);
  /// Of positions that are in the order of their groups already.
  Grouping(size_t grouped_axis, Table group_starts);

  [[nodiscard]] size_t count() const { return starts->size() - 1; }
  [[nodiscard]] size_t member(size_t place) const { return order ? (*order)[place] : place; }
  /// The positions from the first of these groups' to the last.
  [[nodiscard]] Range span_of(Range groups) const;
  /// A group's positions, as runs of at most `longest`.
  [[nodiscard]] std::vector<Range> runs_of(size_t group, size_t longest = SIZE_MAX) const;

  size_t axis;
  Table starts;  ///< Of each group in `order`, and then the end.
  Table order;   ///< Null where it would be 0, 1, 2 and so on.
  /// Whether groups lie among each other, as days of the year do, so that a box needs them all.
  bool interleaves = false;
};

/// Which elements go to each result.
struct CellLayout {
  /// The most elements that a box has to hold for one cell. It does not follow --memory, since the
  /// passes of a formula must not.
  static constexpr size_t most_held = size_t{1} << 20;
  static constexpr size_t most_axes = 16;

  Lengths domain;
  std::vector<bool> reduced;
  std::optional<Grouping> grouping{};  ///< Along a reduced axis, which the result then has.

  [[nodiscard]] std::string parameters() const;
  /// With no reduced axis but that of the groups, and at least one axis.
  [[nodiscard]] Lengths result_shape() const;
  /// The most elements that a box has to hold for one cell.
  [[nodiscard]] size_t held() const;
  [[nodiscard]] bool can_be_held() const {
    return held() <= most_held && domain.size() <= most_axes;
  }
  /// Where groups interleave and the arguments' files can be read in the order of the groups, it
  /// changes both to that order.
  void gather(Graph& graph, std::vector<Id>& arguments);
  /// Transposes an argument, and the layout with it, which has no groups.
  Id put_reduced_axes_last(Graph& graph, Id argument);
};

/// Where the elements of some axes of a tile lie, when they are numbered in row order.
struct Offsets {
  size_t terms = 0;
  // NOLINTBEGIN(modernize-avoid-c-arrays): device code has no std::array
  size_t lengths[CellLayout::most_axes / 2 + 1] = {};  ///< The last axis first.
  size_t strides[CellLayout::most_axes / 2 + 1] = {};
  // NOLINTEND(modernize-avoid-c-arrays)
  size_t count = 1;

  void prepend_axis(size_t length, size_t stride);

  GPUBATCH_FN size_t operator[](size_t number) const {
    size_t offset = 0;
    for (size_t term = 0; term + 1 < terms; number /= lengths[term++])
      offset += number % lengths[term] * strides[term];
    return terms == 0 ? 0 : offset + number * strides[terms - 1];
  }
};

/// The cells of a box, for a kernel. Each is of one group and one column, where columns run over
/// the axes that are kept. An element of it is at columns[column] + row(member) + folded[i].
struct TileCells {
  Offsets columns;
  Offsets folded;    ///< The reduced axes but that of the groups.
  size_t inner = 1;  ///< The columns that come after that axis.
  size_t groups = 1;
  Range members;                 ///< Of all its groups, as positions in their order.
  const Word* starts = nullptr;  ///< From the box's first group on. Null where there are none.
  const Word* order = nullptr;
  size_t first_row = 0;
  size_t pitch = 0;

  [[nodiscard]] GPUBATCH_FN size_t count() const { return groups * columns.count; }
  [[nodiscard]] GPUBATCH_FN size_t column_of(size_t cell) const {
    return groups == 1 ? cell : cell / inner / groups * inner + cell % inner;
  }
  [[nodiscard]] GPUBATCH_FN Range members_of(size_t cell) const {
    if (groups == 1) return members;
    const size_t group = cell / inner % groups;
    return {starts[group], starts[group + 1] - starts[group]};
  }
  [[nodiscard]] GPUBATCH_FN size_t row(size_t member) const {
    return ((order == nullptr ? member : order[member]) - first_row) * pitch;
  }
};

/// The cells of a tile, taken as one group.
TileCells cells_in_tile(const CellLayout& layout, const Box& tile);

/// An operator whose arguments all have the shape of the layout's domain.
class CellOperator : public TileOperator {
 public:
  explicit CellOperator(CellLayout layout) : layout_(std::move(layout)) {}

  [[nodiscard]] std::string parameters() const override { return layout_.parameters(); }
  [[nodiscard]] bool goes_by_row(const Graph&, const Node&, size_t) const override { return false; }
  [[nodiscard]] std::optional<Carried> carried(const Graph& graph, const Node& node, size_t axis,
                                               size_t length) const override;
  [[nodiscard]] Lengths grain() const override;
  [[nodiscard]] Box needs(size_t argument, const Box& box) const override;
  [[nodiscard]] std::vector<Table> tables() const override;

 protected:
  /// Of a box in the layout's result_shape(). With no work, it has no pointers.
  [[nodiscard]] TileCells cells_of(const Box& box, const TileWork* work) const;

  const CellLayout layout_;

 private:
  [[nodiscard]] Range groups_in(const Box& box) const;
};

/// Makes a sum into a mean, or squared deviations into a variance.
struct Divisor {
  double ddof = 0;
  double if_not_positive = 0;
};

struct CellFold {
  Accumulator accumulator;
  /// The values are float64 or float32, and NaN does not count. Only a sum or a variance takes
  /// these two, and the second argument of either is then implied.
  bool skips_nan = false;
  std::optional<Divisor> divisor{};
  std::string complaint{};
};

/// A node of the layout's result_shape(). Only argmax has a second argument.
Id fold_cells(Graph& graph, CellLayout layout, CellFold fold, std::vector<Id> arguments,
              std::string purpose);

/// The same bits by a pass whose tasks each walk down the rows of one group. It holds a state for
/// every column and only a few rows, so groups may be long and files are read by whole rows.
Id fold_rows_of_groups(Graph& graph, CellLayout layout, CellFold fold, std::vector<Id> arguments,
                       std::string purpose);

/// The quantiles of float32 or float64 values. They lie along a new axis if that is given.
Id quantiles_of_cells(Graph& graph, CellLayout layout, Id values, std::vector<Quantile> quantiles,
                      bool skips_nan, std::optional<size_t> new_axis, std::string purpose);

/// Some positions along an axis of an input or a stored array, in any order and with repeats.
Id gather_along(Graph& graph, Id source, size_t axis, const Table& positions);
/// Likewise of elementwise work, by gathering its inputs. Nothing for any other node.
std::optional<Id> gathered_at_inputs(Graph& graph, Id id, size_t axis, const Table& positions);

}  // namespace gpubatch::formula
