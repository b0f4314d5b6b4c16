#include "neighbours/gpu/prefilter.cuh"

namespace gpubatch::neighbours {
namespace {

std::span<double> take_tile(Prefilter::Sizes most, Arena& scratch) {
  constexpr size_t usual_size = 4 * mib;
  const size_t rows =
      round_up(std::min(most.rows, ceil_div(usual_size, most.queries)), float64_tile_side);
  return {scratch.take<double>(most.queries * rows), most.queries * rows};
}

}  // namespace

Prefilter::Prefilter(Space space, Sizes most, Arena& scratch)
    : space_(std::move(space)),
      error_(static_cast<float>(space_.error_scale * float16_error(space_.columns))),
      centre_(scratch.take<double>(space_.columns)),
      query_bounds_(scratch.take<QueryBound>(HalfRows::capacity_for(most.queries))),
      lists_{scratch.take<unsigned>(HalfRows::capacity_for(most.queries)), nullptr,
             static_cast<unsigned>(std::min(most.candidates, most.rows)), 0},
      overflow_{scratch.take<unsigned>(1), scratch.take<std::uint32_t>(most.queries)},
      tile_(take_tile(most, scratch)) {
  lists_.rows = scratch.take<std::uint32_t>(most.queries * lists_.stride);
}

void Prefilter::prepare(const engine::Work& work, const Side& side, size_t fault_offset) {
  if (!layout_) {
    const bool fuses = space_.filter == Filter::best && is_hopper();
    layout_ = fuses ? HalfRows::HalfLayout::by_slabs : HalfRows::HalfLayout::by_rows;
    work.launcher.stream->copy(centre_, space_.centre.data(), space_.columns * sizeof(double));
  }
  neighbours::prepare(work, side.stored, {space_.metric, *layout_, centre_, fault_offset},
                      side.halves);
}

void Prefilter::face(const engine::Work& work, const Side& queries, const Side& rows) {
  work_ = &work;
  queries_ = &queries;
  rows_ = &rows;
}

void Prefilter::find_candidates(const FilterJob& job) const {
  if (is_fused()) return filter_on_hopper(work_->launcher, job);
  filter_by_blas(*work_, job, products());
}

}  // namespace gpubatch::neighbours
