#include "neighbours/gpu/filter.cuh"
#include "neighbours/hopper/tiles.cuh"

namespace gpubatch::neighbours {
namespace hopper {
namespace {

/// The tiles that cover a scan. Queries change fastest, so blocks share rows while those are
/// cached.
struct Tiling {
  __host__ __device__ explicit Tiling(const search::Scan& scan)
      : first{static_cast<unsigned>(scan.queries.first / 8 * 8),
              static_cast<unsigned>(scan.rows.first / 8 * 8)},
        down(static_cast<unsigned>(ceil_div(scan.queries.end() - first.query, tile_queries))),
        count(down * static_cast<unsigned>(ceil_div(scan.rows.end() - first.row, tile_rows))) {}

  Corner first;
  unsigned down;
  unsigned count;
};

template <class Body>
__device__ void for_each_own_tile(const search::Scan& scan, const Body& body) {
  const Tiling tiling(scan);
  for (unsigned tile = blockIdx.x; tile < tiling.count; tile += gridDim.x) {
    const Corner corner{tiling.first.query + tile % tiling.down * tile_queries,
                        tiling.first.row + tile / tiling.down * tile_rows};
    if (scan.in_order(corner.query, corner.row + tile_rows - 1)) body(corner);
  }
}

/// For each of a thread's two queries, bit i is set if own_row(i) passes.
__device__ void sift(const Products& products, const QueryBound (&queries)[2], const RowBound* rows,
                     float error, std::uint64_t (&passed)[2]) {
  // A sign is shifted in by one instruction, where a comparison takes two. A NaN here has none.
  unsigned failed[2][2]{};
#pragma unroll
  for (int j = 31; j >= 0; --j) {
    const auto pair = *reinterpret_cast<const gpu::Packet<RowBound>*>(rows + own_row(2 * j));
#pragma unroll
    for (int i = 3; i >= 0; --i) {
      const float margin =
          products.values[4 * j + i] - threshold(queries[i / 2], pair.elements[i % 2], error);
      unsigned& signs = failed[i / 2][j / 16];
      signs = __funnelshift_l(__float_as_uint(margin), signs, 1);
    }
  }
#pragma unroll
  for (unsigned i = 0; i < 2; ++i)
    passed[i] = queries[i].is_closed() ? 0 : ~(std::uint64_t{failed[i][1]} << 32 | failed[i][0]);
}

/// The bits, as sift() sets them, of a thread's rows that come before row `end` of the tile.
__device__ std::uint64_t bits_before(std::int64_t end) {
  const std::int64_t own_end = end - own_row(0);
  if (own_end <= 0) return 0;
  const std::int64_t count = own_end / 8 * 2 + min(own_end % 8, std::int64_t{2});
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

__device__ std::uint64_t wanted_bits(const search::Scan& scan, unsigned query, unsigned first_row) {
  const auto before = [=](std::int64_t row) { return bits_before(row - first_row); };
  const std::int64_t itself = query - scan.lead;
  const std::uint64_t unwanted = before(itself + 1) & (scan.triangular ? ~0ULL : ~before(itself));
  return before(scan.rows.end()) & ~before(scan.rows.first) & ~unwanted;
}

__device__ void append(const FilterJob& job, Corner corner, std::uint64_t (&passed)[2]) {
  const Candidates& lists = job.candidates;
  const unsigned query = corner.query + own_query();
  unsigned slots[2]{};
#pragma unroll
  for (unsigned i = 0; i < 2; ++i) {
    if (passed[i] != 0) passed[i] &= wanted_bits(job.scan, query + 8 * i, corner.row);
    if (passed[i] != 0) slots[i] = atomicAdd(lists.counts + query + 8 * i, __popcll(passed[i]));
  }
#pragma unroll
  for (unsigned i = 0; i < 2; ++i) {
    for (; passed[i] != 0 && slots[i] < lists.room; passed[i] &= passed[i] - 1)
      lists.of(query + 8 * i)[slots[i]++] = corner.row + own_row(__ffsll(passed[i]) - 1);
  }
}

__global__ void __launch_bounds__(block_threads, 1) filter_kernel(const FilterJob job) {
  Ring::Place place;
  share_out(
      [&](Ring& ring) {
        for_each_own_tile(job.scan, [&](Corner corner) {
          ring.fetch(place, job.queries, job.rows, job.rows.bounds, corner);
        });
      },
      [&](Ring& ring) {
        Products products{};
        for_each_own_tile(job.scan, [&](Corner corner) {
          const QueryBound* own = job.query_bounds + corner.query + own_query();
          const QueryBound queries[2] = {own[0], own[8]};
          const RowBound* rows = ring.multiply<RowBound>(place, job.rows.slabs, products);
          std::uint64_t passed[2];
          sift(products, queries, rows, job.error, passed);
          if ((passed[0] | passed[1]) != 0) append(job, corner, passed);
        });
      });
}

}  // namespace
}  // namespace hopper

bool is_hopper() {
  const int device = gpu::current_device();
  int major = 0;
  gpu::check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device),
             "read the compute capability");
  return major == 9;
}

void filter_on_hopper(const gpu::Launcher& launcher, const FilterJob& job) {
  hopper::launch(hopper::filter_kernel, launcher, hopper::Tiling(job.scan).count, job);
}

}  // namespace gpubatch::neighbours
