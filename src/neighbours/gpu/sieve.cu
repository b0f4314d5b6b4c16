#include "neighbours/gpu/sieve.cuh"

namespace gpubatch::neighbours {
namespace {

size_t query_capacity(const Problem& problem) {
  return HalfRows::capacity_for(problem.tile_queries);
}

std::span<double> take_tile(const Problem& problem, Arena& scratch) {
  constexpr size_t usual_size = 4 * mib;
  const size_t rows = round_up(
      std::min(problem.step_rows, ceil_div(usual_size, problem.tile_queries)), float64_tile_side);
  return {scratch.take<double>(problem.tile_queries * rows), problem.tile_queries * rows};
}

}  // namespace

Sieve::Sieve(const Problem& problem, size_t most_candidates, Arena& scratch)
    : space_(problem.space),
      query_fault_offset_(problem.query_fault_offset),
      error_(static_cast<float>(space_.error_scale * float16_error(space_.columns))),
      centre_(scratch.take<double>(space_.columns)),
      rows_(scratch, space_.columns, problem.step_rows),
      query_bounds_(scratch.take<QueryBound>(query_capacity(problem))),
      lists_{scratch.take<unsigned>(query_capacity(problem)), nullptr,
             static_cast<unsigned>(std::min(most_candidates, problem.step_rows)), 0},
      crowd_{scratch.take<unsigned>(1), scratch.take<std::uint32_t>(problem.tile_queries)},
      tile_(take_tile(problem, scratch)) {
  lists_.rows = scratch.take<std::uint32_t>(problem.tile_queries * lists_.stride);
}

void Sieve::load(const engine::Work& work) {
  work_ = &work;
  if (!layout_) {
    const bool is_fused = space_.filter == Filter::best && is_hopper();
    layout_ = is_fused ? HalfRows::Layout::by_slabs : HalfRows::Layout::by_rows;
    work.launcher.stream->copy(centre_, space_.centre.data(), space_.columns * sizeof(double));
  }
  prepare(work, work.inputs[0], {space_.metric, *layout_, centre_, 0}, rows_);
}

void Sieve::prepare_queries(const HalfRows& queries) const {
  prepare(*work_, work_->inputs[1], {space_.metric, *layout_, centre_, query_fault_offset_},
          queries);
}

void Sieve::find_candidates(const FilterJob& job) const {
  if (layout_ == HalfRows::Layout::by_slabs) return filter_on_hopper(work_->launcher, job);
  filter_by_blas(*work_, job, {reinterpret_cast<float*>(tile_.data()), 2 * tile_.size()});
}

}  // namespace gpubatch::neighbours
