#pragma once

#include "neighbours/gpu/distances.cuh"
#include "neighbours/gpu/filter.cuh"
#include "neighbours/problem.hpp"

// Brings every pair that is within its query's limit to a Taker, with its float64 distance. A Taker
// is copied to the GPU, and has:
//
//   limit(query)                        how far that query looks now
//   take(query, within, row, distance)  called by a whole warp, with a row for each lane
//   learns                              true if limits tighten as it takes, and a pair may come
//   twice
namespace gpubatch::neighbours {

inline constexpr unsigned warps_per_block = 4;
inline constexpr unsigned warp_block_size = warps_per_block * gpu::warp_size;

/// The queries that the filter has not served.
struct Overflow {
  unsigned* count;
  std::uint32_t* queries;
};

/// Also empties the lists. With `overflowed_above`, only the queries that had more are opened.
template <class Taker>
__global__ void open_kernel(FilterJob job, Metric metric, size_t columns, Taker taker,
                            std::optional<unsigned> overflowed_above, QueryBound* bounds,
                            Overflow overflow) {
  const size_t query = gpu::thread_number();
  if (query == 0) *overflow.count = 0;
  if (query >= job.queries.capacity) return;
  unsigned& count = job.candidates.counts[query];
  const bool is_open = query - job.scan.queries.first < job.scan.queries.count &&
                       (!overflowed_above || count > *overflowed_above);
  bounds[query] = query_bound(metric, columns, is_open ? job.queries.squares[query] : 0,
                              is_open ? taker.limit(query) : Scan::closed);
  count = job.candidates.room == 0 && !bounds[query].is_closed() ? 1 : 0;
}

/// A warp takes a query's candidates.
template <Metric Kind, class Taker>
__global__ void __launch_bounds__(warp_block_size)
    rescore_kernel(Operands in, Range queries, Candidates lists, Taker taker, Overflow overflow) {
  __shared__ Transposer transposers[warps_per_block];
  if (warp_number() >= queries.count) return;
  const size_t query = queries.first + warp_number();
  unsigned count = lists.counts[query];
  if (count > lists.room) {
    if (lane_number() == 0) overflow.queries[atomicAdd(overflow.count, 1U)] = query;
    count = Taker::learns ? lists.room : 0;
  }
  for (unsigned first = 0; first < count; first += gpu::warp_size) {
    const bool has_row = first + lane_number() < count;
    const std::uint32_t row = has_row ? lists.of(query)[first + lane_number()] : 0;
    const double distance = transposers[threadIdx.x / gpu::warp_size].distance<Kind>(
        in, query, row, min(count - first, gpu::warp_size));
    taker.take(query, has_row && distance <= taker.limit(query), row, distance);
  }
}

/// A warp takes an overflowed query's distances.
template <class Taker>
__global__ void __launch_bounds__(warp_block_size)
    select_kernel(Scan scan, const std::uint32_t* queries, size_t count, const double* distances,
                  Taker taker) {
  if (warp_number() >= count) return;
  const size_t query = queries[warp_number()];
  const double* own = distances + warp_number() * scan.rows.count;
  double limit = taker.limit(query);
  for (size_t first = 0; first < scan.rows.count; first += gpu::warp_size) {
    const size_t i = first + lane_number();
    const bool is_wanted = i < scan.rows.count && scan.wants(query, scan.rows.first + i);
    const double distance = is_wanted ? own[i] : 0;
    const bool within = is_wanted && distance <= limit;
    if (!__any_sync(~0U, within)) continue;
    taker.take(query, within, static_cast<std::uint32_t>(scan.rows.first + i), distance);
    limit = taker.limit(query);
  }
}

/// Queries or rows, as they are stored and as the filter takes them.
struct Side {
  HalfRows halves;
  engine::Operand stored{};
};

/// One lane's filter, with float64 behind it. Its calls queue work on the lane's stream.
class Prefilter {
 public:
  struct Sizes {
    size_t queries;
    size_t rows;
    size_t candidates;  ///< of a query; the filter is of no use to one with many more
  };

  Prefilter(Space space, Sizes most, Arena& scratch);

  /// Fills the side's halves.
  void prepare(const engine::Work& work, const Side& side, size_t fault_offset = 0);
  /// Takes up prepared sides, for the calls below.
  void face(const engine::Work& work, const Side& queries, const Side& rows);

  /// Once it has prepared a side.
  [[nodiscard]] bool is_fused() const { return layout_ == HalfRows::HalfLayout::by_slabs; }
  [[nodiscard]] float error() const { return error_; }
  /// Room for cuBLAS's products, which is free between the calls below.
  [[nodiscard]] std::span<float> products() const {
    return {reinterpret_cast<float*>(tile_.data()), 2 * tile_.size()};
  }

  /// How many candidates cost a query about a quarter of what float64 tiles would.
  static size_t usual_room(const Scan& scan) { return std::max<size_t>(scan.rows.count / 32, 32); }

  /// Serves the queries that have at most `room` candidates, and returns how many others there are.
  /// With `again`, it opens only those that the last call has left.
  template <class Taker>
  size_t filter(const Scan& scan, size_t room, const Taker& taker, bool again = false) {
    const cudaStream_t stream = work_->launcher.stream->get();
    const std::optional<unsigned> last_room = again ? std::optional(lists_.room) : std::nullopt;
    lists_.room = space_.filter == Filter::none
                      ? 0
                      : static_cast<unsigned>(std::min<size_t>(room, lists_.stride));
    const FilterJob job{scan, queries_->halves, rows_->halves, query_bounds_, error_, lists_};
    open_kernel<<<gpu::blocks_for(job.queries.capacity, warp_block_size), warp_block_size, 0,
                  stream>>>(job, space_.metric, space_.columns, taker, last_room, query_bounds_,
                            overflow_);
    if (lists_.room > 0) find_candidates(job);
    with_metric(space_.metric, [&]<Metric Kind>() {
      rescore_kernel<Kind>
          <<<gpu::blocks_for(scan.queries.count, warps_per_block), warp_block_size, 0, stream>>>(
              operands(), scan.queries, lists_, taker, overflow_);
    });
    gpu::check(cudaGetLastError(), "launch the rescoring");
    unsigned overflowed = 0;
    work_->launcher.stream->download(&overflowed, overflow_.count, sizeof(overflowed));
    return overflowed;
  }

  /// Serves the `overflowed` queries that filter() has left, by float64 tiles, while `goes_on()`.
  template <class Taker>
  void measure_all(const Scan& scan, size_t overflowed, const Taker& taker,
                   const std::function<bool()>& goes_on = {}) {
    if (overflowed == 0) return;
    const Split parts{scan.rows, tile_.size() / overflowed / float64_tile_side * float64_tile_side};
    Scan part = scan;
    for (size_t i = 0; i < parts.parts() && (!goes_on || goes_on()); ++i) {
      part.rows = parts[i];
      measure_tiles(work_->launcher, operands(), overflow_.queries, overflowed, part.rows,
                    tile_.data());
      select_kernel<<<gpu::blocks_for(overflowed, warps_per_block), warp_block_size, 0,
                      work_->launcher.stream->get()>>>(part, overflow_.queries, overflowed,
                                                       tile_.data(), taker);
      gpu::check(cudaGetLastError(), "launch the selection");
    }
  }

 private:
  [[nodiscard]] Operands operands() const {
    return {space_.metric, static_cast<unsigned>(space_.columns), queries_->stored, rows_->stored};
  }
  void find_candidates(const FilterJob& job) const;

  Space space_;
  float error_;
  double* centre_;
  QueryBound* query_bounds_;
  Candidates lists_;
  Overflow overflow_;
  std::span<double> tile_;  ///< of distances, or of cuBLAS's products

  const engine::Work* work_ = nullptr;
  const Side* queries_ = nullptr;
  const Side* rows_ = nullptr;
  std::optional<HalfRows::HalfLayout> layout_;
};

}  // namespace gpubatch::neighbours
