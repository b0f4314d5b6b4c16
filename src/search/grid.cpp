#include "search/grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "search/nearest_so_far.hpp"

namespace gpubatch::search {

size_t most_queries_for(size_t k) {
  constexpr size_t most_kept_neighbours = 2 * mib;
  return std::max<size_t>(most_kept_neighbours / std::max<size_t>(k, 1), 1);
}

size_t triangle_side(size_t rows, size_t chunk_rows) {
  return std::min(std::clamp(std::bit_ceil(rows / 16), kib, 256 * kib), chunk_rows);
}

Grid::Grid(engine::Runner& runner, Problem& problem, const io::Source& rows,
           const io::Source& wanted)
    : database(rows), queries(wanted), triangular_(problem.is_triangular()) {
  const std::vector<size_t> size = runner.task_size({problem.tile_queries, problem.task_rows});
  query_tiles_ = {{0, queries.shape().rows()}, size[0]};
  row_tiles_ = {{0, database.shape().rows()}, size[1]};
  problem.tile_queries = query_tiles_[0].count;
  problem.task_rows = row_tiles_[0].count;
  problem.open_tiles = std::make_shared<OpenTiles>();
}

engine::Pass Grid::pass(size_t step_rows) const {
  using engine::Slice;
  const auto task = [this, step_rows](size_t number) {
    const Range tile = queries_of(number);
    return engine::task_from(
        {rows_of(number), step_rows},
        [&](Range rows) {
          return engine::Step{{Slice::of_rows(rows, database.shape().columns()),
                               Slice::of_rows(tile, queries.shape().columns())}};
        },
        {Slice::of_tile(tile, rows_of(number), row_tiles_.whole.count)});
  };
  const auto rows = static_cast<double>(row_tiles_.whole.count);
  const auto wanted = static_cast<double>(query_tiles_.whole.count);
  return {.tasks = tasks(),
          .task = task,
          .sources = {&database, &queries},
          .kernel = {},
          .cost = {.operations = rows * (triangular_ ? (rows - 1) / 2 : wanted)}};
}

size_t Grid::tasks() const {
  const size_t across = row_tiles_.parts();
  return triangular_ ? across * (across + 1) / 2 : query_tiles_.parts() * across;
}

std::pair<size_t, size_t> Grid::position_of(size_t task) const {
  const size_t across = row_tiles_.parts();
  if (!triangular_) return {task / across, task % across};
  // Counted from the end, the rows have 1, 2, 3... tasks.
  const size_t from_end = tasks() - 1 - task;
  const auto row = static_cast<size_t>((std::sqrt(8.0L * from_end + 1) - 1) / 2);
  return {across - 1 - row, across - 1 - (from_end - row * (row + 1) / 2)};
}

}  // namespace gpubatch::search
