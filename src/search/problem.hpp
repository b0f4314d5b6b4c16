#pragma once

#include <memory>

#include "engine/model/task.hpp"

// What `hamming` and `knn` have in common: all of a search but how rows are compared.
namespace gpubatch::search {

class OpenTiles;

enum class Mode { nearest, radius, pairs, groups };

/// A task sets one tile of queries (input 1) against a range of the database's rows (input 0), a
/// step at a time. A smaller distance is always a better one.
struct Problem {
  Mode mode = Mode::nearest;
  size_t k = 0;
  double radius = 0;
  size_t most_matches = 0;
  /// The queries are the database's own rows, and none is its own neighbour.
  bool skips_self = false;
  /// Equal rows are at distance 0, and no rows are nearer.
  bool zero_is_nearest = true;
  size_t query_bytes = 0;  ///< as stored

  size_t tile_queries = 0;
  size_t task_rows = 0;
  size_t step_rows = 0;
  size_t hit_capacity = 0;  ///< how many hits one scan can return
  /// For -k. The kernels of all lanes share it.
  std::shared_ptr<OpenTiles> open_tiles{};

  /// Each pair of the database's rows counts once.
  [[nodiscard]] bool is_triangular() const { return mode == Mode::pairs || mode == Mode::groups; }
};

/// Which rows of its array a step's slice holds.
inline Range rows_in(const engine::Slice& slice) {
  return {slice.first / slice.columns, slice.rows};
}

}  // namespace gpubatch::search
