#pragma once

#include "engine/model/runner.hpp"
#include "search/problem.hpp"

namespace gpubatch::search {

/// Cuts queries × rows into tasks, one tile of queries after another. In a triangular problem,
/// only the tiles on and above the diagonal are tasks.
class Grid {
 public:
  /// The tiles are of the sizes in `problem`, unless a checkpoint has others. It sets them to what
  /// they have come to.
  Grid(engine::Runner& runner, Problem& problem, const io::Source& rows, const io::Source& wanted);

  const io::Source& database;
  const io::Source& queries;

  [[nodiscard]] size_t tasks() const;
  [[nodiscard]] Range queries_of(size_t task) const {
    return query_tiles_[position_of(task).first];
  }
  [[nodiscard]] Range rows_of(size_t task) const { return row_tiles_[position_of(task).second]; }
  /// A pass over the grid, which has yet to be given a kernel and a sink.
  [[nodiscard]] engine::Pass pass(size_t step_rows) const;

 private:
  [[nodiscard]] std::pair<size_t, size_t> position_of(size_t task) const;

  bool triangular_;
  Split query_tiles_;
  Split row_tiles_;
};

/// How many queries a tile may have, if each keeps `k` neighbours.
size_t most_queries_for(size_t k);
/// The side of a tile in a triangular problem, which leaves tasks enough to share.
size_t triangle_side(size_t rows, size_t chunk_rows);

}  // namespace gpubatch::search
