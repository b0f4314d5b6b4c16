#pragma once

#include <array>
#include <span>
#include <vector>

#include "neighbours/space.hpp"

namespace gpubatch::neighbours {

/// Float64 distances to a few rows at once. A sum's order is fixed, so it is the rows that fill a
/// vector's lanes.
class Panel {
 public:
  static constexpr size_t width = 16;
  using Distances = std::array<double, width>;

  explicit Panel(const Space& space) : metric_(space.metric), columns_(space.columns) {}

  /// One Distances for each of `queries`, to at most `width` of `rows`. They last until the next
  /// call.
  std::span<const Distances> measure(Elements stored_queries,
                                     std::span<const std::uint32_t> queries, Elements stored_rows,
                                     std::span<const std::uint32_t> rows);

 private:
  static constexpr size_t depth = 256;  ///< columns at a time, which stay in the nearest cache

  void lay_out(Elements stored, std::span<const std::uint32_t> rows, Range columns);
  template <Metric Kind>
  void add_query(size_t query, size_t count);

  Metric metric_;
  size_t columns_;
  alignas(64) std::array<Distances, depth> rows_{};  ///< column by column
  std::array<double, depth> values_{};
  std::vector<Distances> sums_;
  std::vector<double> query_squares_;
  Distances row_squares_{};
};

}  // namespace gpubatch::neighbours
