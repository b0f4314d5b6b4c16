#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "formula/tile_operator.hpp"

// Work on the window around each position of an array.
namespace gpubatch::formula {

/// The neighbours that a position has in its window along one axis.
struct RollingWindow {
  size_t axis;
  size_t before;
  size_t after;

  [[nodiscard]] GPUBATCH_FN size_t length() const { return before + 1 + after; }
  [[nodiscard]] size_t halo_rows() const { return axis == 0 ? before + after : 0; }
  /// Without the neighbours that no position of such an axis has.
  [[nodiscard]] RollingWindow within(size_t axis_length) const {
    return {axis, std::min(before, axis_length - 1), std::min(after, axis_length - 1)};
  }
  /// The positions in the windows of a range, on an axis of that length.
  [[nodiscard]] Range around(Range range, size_t axis_length) const {
    const size_t first = range.first - std::min(range.first, before);
    return {first, std::min(range.end() + after, axis_length) - first};
  }
};

struct RollingStatistic {
  enum class Kind : std::uint8_t { sum, mean, count, product, min, max, variance, first, last };

  Kind kind;
  double min_count = 1;  ///< A window with fewer numbers gives NaN.
  double ddof = 0;
};

/// Of a node of float32 or float64, passing over NaN. Its cost does not grow with the windows.
Id rolling_statistic(Graph& graph, Id values, const std::vector<RollingWindow>& windows,
                     RollingStatistic statistic, const std::string& purpose);

/// The windows of every `stride`th position of a node of float32 or a type of 64 bits, along a new
/// last axis. Positions beyond the ends have the word `fill`. It is made box by box, as it is read.
Id windows_of(Graph& graph, Id values, RollingWindow window, size_t stride, Word fill);

}  // namespace gpubatch::formula
