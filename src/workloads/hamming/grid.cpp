#include "workloads/hamming/grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gpubatch::hamming {
namespace {

constexpr size_t tasks_to_share = 64;
constexpr size_t fewest_tile_codes = 1024;
/// Enough that the arithmetic on a code takes longer than its trip over PCIe.
constexpr size_t most_tile_queries = 8192;
constexpr size_t most_kept_neighbours = 2 * mib;
constexpr size_t most_task_pairs = 256 * gib;
constexpr size_t most_output_pairs = 8 * mib;

}  // namespace

Grid::Grid(engine::Runner& runner, const Problem& problem, size_t queries, size_t codes)
    : triangular_(problem.within_database()), query_tiles_{{0, queries}}, code_tiles_{{0, codes}} {
  const size_t padded_bytes = 8 * problem.words();
  // Within a step, codes are numbered in 32 bits.
  const size_t chunk_codes =
      std::min(runner.usual_task_items(std::max(queries, codes), padded_bytes), gib);
  size_t& tile_queries = query_tiles_.part_size;
  size_t& task_codes = code_tiles_.part_size;

  if (triangular_) {
    const size_t usual = std::clamp(std::bit_ceil(codes / 16), fewest_tile_codes, 256 * kib);
    tile_queries = task_codes = std::min(usual, chunk_codes);
  } else if (problem.mode == Mode::all) {
    task_codes = std::min({codes, chunk_codes, most_output_pairs / 16});
    tile_queries = std::min(chunk_codes, most_output_pairs / task_codes);
  } else {
    tile_queries = std::clamp<size_t>(most_kept_neighbours / std::max<size_t>(problem.k, 1), 1,
                                      std::min({most_tile_queries, chunk_codes, queries}));
    // Each task of -k emits its own best, so with many tiles of queries, few and long tasks are
    // best.
    const size_t tiles = query_tiles_.parts();
    const size_t share =
        std::max(ceil_div(codes, ceil_div(tasks_to_share, tiles)), fewest_tile_codes);
    task_codes = std::min(
        {share, chunk_codes * std::min<size_t>(tiles, 1024), most_task_pairs / tile_queries});
  }
  const std::vector<size_t> size = runner.task_size({tile_queries, task_codes});
  tile_queries = size[0];
  task_codes = size[1];
  const Range chunk{0, std::min({task_codes, chunk_codes, codes})};
  step_codes_ = problem.mode == Mode::all ? code_tiles_[0].count
                                          : runner.steps_of(chunk, padded_bytes, 128)[0].count;
}

size_t Grid::tasks() const {
  const size_t across = code_tiles_.parts();
  return triangular_ ? across * (across + 1) / 2 : query_tiles_.parts() * across;
}

std::pair<size_t, size_t> Grid::position_of(size_t task) const {
  const size_t across = code_tiles_.parts();
  if (!triangular_) return {task / across, task % across};
  // Counted from the end, the rows have 1, 2, 3... tasks.
  const size_t from_end = tasks() - 1 - task;
  const auto row = static_cast<size_t>((std::sqrt(8.0L * from_end + 1) - 1) / 2);
  return {across - 1 - row, across - 1 - (from_end - row * (row + 1) / 2)};
}

}  // namespace gpubatch::hamming
