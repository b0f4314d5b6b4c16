#include "neighbours/gpu/distances.cuh"

namespace gpubatch::neighbours {
namespace {

constexpr unsigned side = float64_tile_side;
constexpr unsigned depth = 16;      ///< columns at a time
constexpr unsigned per_thread = 4;  ///< queries, and rows
constexpr unsigned across = side / per_thread;
static_assert(across == depth, "threads load in the shape that they compute in");

using Slab = double[depth][side + 1];

/// The thread's share of a slab.
__device__ void load_slab(Elements stored, const size_t (&starts)[per_thread], unsigned column,
                          unsigned columns, Slab& slab) {
  detail::visit_on_gpu(stored.dtype, [&]<class Stored>(Stored) {
#pragma unroll
    for (unsigned i = 0; i < per_thread; ++i) {
      slab[threadIdx.x][threadIdx.y + across * i] =
          column < columns ? static_cast<double>(value_of(stored.as<Stored>()[starts[i] + column]))
                           : 0;
    }
  });
}

template <Metric Kind>
__global__ void __launch_bounds__(across* across)
    tile_kernel(Operands in, const std::uint32_t* queries, unsigned count, Range rows,
                double* distances) {
  __shared__ Slab query_slab;
  __shared__ Slab row_slab;
  const unsigned first_query = blockIdx.y * side + threadIdx.y;
  const size_t first_row = size_t{blockIdx.x} * side;
  size_t query_starts[per_thread];
  size_t row_starts[per_thread];
  for (unsigned i = 0; i < per_thread; ++i) {
    query_starts[i] = size_t{queries[min(first_query + across * i, count - 1)]} * in.columns;
    row_starts[i] =
        (rows.first + min(first_row + threadIdx.y + across * i, rows.count - 1)) * in.columns;
  }

  double sums[per_thread][per_thread]{};
  double query_squares[per_thread]{};
  double row_squares[per_thread]{};
  for (unsigned first = 0; first < in.columns; first += depth) {
    load_slab(in.queries, query_starts, first + threadIdx.x, in.columns, query_slab);
    load_slab(in.rows, row_starts, first + threadIdx.x, in.columns, row_slab);
    __syncthreads();
    const unsigned columns = min(in.columns - first, depth);
#pragma unroll 4
    for (unsigned column = 0; column < columns; ++column) {
      const double* query = &query_slab[column][threadIdx.y];
      const double* row = &row_slab[column][threadIdx.x];
#pragma unroll
      for (unsigned i = 0; i < per_thread; ++i) {
        query_squares[i] += query[across * i] * query[across * i];
        row_squares[i] += row[across * i] * row[across * i];
#pragma unroll
        for (unsigned j = 0; j < per_thread; ++j)
          sums[i][j] += term<Kind>(query[across * i], row[across * j]);
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (unsigned i = 0; i < per_thread; ++i) {
#pragma unroll
    for (unsigned j = 0; j < per_thread; ++j) {
      const size_t query = first_query + across * i;
      const size_t row = first_row + threadIdx.x + across * j;
      if (query < count && row < rows.count) {
        distances[query * rows.count + row] =
            distance_from<Kind>(sums[i][j], query_squares[i], row_squares[j]);
      }
    }
  }
}

}  // namespace

void measure_tiles(const gpu::Launcher& launcher, const Operands& in, const std::uint32_t* queries,
                   size_t count, Range rows, double* distances) {
  const dim3 grid(gpu::blocks_for(rows.count, side), gpu::blocks_for(count, side));
  with_metric(in.metric, [&]<Metric Kind>() {
    tile_kernel<Kind><<<grid, dim3(across, across), 0, launcher.stream->get()>>>(
        in, queries, static_cast<unsigned>(count), rows, distances);
  });
  gpu::check(cudaGetLastError(), "launch float64 tiles");
}

}  // namespace gpubatch::neighbours
