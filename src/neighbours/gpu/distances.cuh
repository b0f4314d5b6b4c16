#pragma once

#include "neighbours/gpu/half_rows.cuh"

// Float64 distances on a GPU: of chosen pairs, and of whole tiles.
namespace gpubatch::neighbours {

/// A step's queries and rows, as they are stored.
struct Operands {
  Metric metric;
  unsigned columns;
  Elements queries;
  Elements rows;
};

/// A warp's shared memory. Its lanes read a row together, and then each adds up a row of its own.
struct Transposer {
  double rows[gpu::warp_size][gpu::warp_size + 1];
  double query[gpu::warp_size];
  std::uint32_t numbers[gpu::warp_size];

  /// Gives each of the first `count` lanes the distance from the warp's query to its own row.
  template <Metric Kind>
  __device__ double distance(const Operands& in, size_t query_number, std::uint32_t row,
                             unsigned count) {
    const unsigned lane = lane_number();
    double sum = 0;
    double query_square = 0;
    double row_square = 0;
    numbers[lane] = row;
    for (unsigned first = 0; first < in.columns; first += gpu::warp_size) {
      __syncwarp();
      if (first + lane < in.columns) load(in, query_number, first + lane, count);
      __syncwarp();
      const unsigned columns = lane < count ? min(in.columns - first, gpu::warp_size) : 0;
#pragma unroll 8
      for (unsigned i = 0; i < columns; ++i) {
        sum += term<Kind>(query[i], rows[lane][i]);
        query_square += query[i] * query[i];
        row_square += rows[lane][i] * rows[lane][i];
      }
    }
    __syncwarp();
    return distance_from<Kind>(sum, query_square, row_square);
  }

 private:
  __device__ void load(const Operands& in, size_t query_number, unsigned column, unsigned count) {
    const double own = in.queries.at<double>(query_number * in.columns + column);
    detail::visit_on_gpu(in.rows.dtype, [&]<class Stored>(Stored) {
      constexpr unsigned in_flight = 8;
      const Stored* values = in.rows.as<Stored>() + column;
#pragma unroll 1
      for (unsigned first = 0; first < count; first += in_flight) {
        Stored loaded[in_flight];
#pragma unroll
        for (unsigned i = 0; i < in_flight; ++i)
          loaded[i] = values[size_t{numbers[min(first + i, count - 1)]} * in.columns];
#pragma unroll
        for (unsigned i = 0; i < in_flight; ++i)
          rows[first + i][lane_number()] = static_cast<double>(value_of(loaded[i]));
      }
    });
    query[lane_number()] = own;
  }
};

inline constexpr unsigned float64_tile_side = 64;

/// Fills a row of `distances` for each of the `count` listed queries, with one for each of `rows`.
void measure_tiles(const gpu::Launcher& launcher, const Operands& in, const std::uint32_t* queries,
                   size_t count, Range rows, double* distances);

}  // namespace gpubatch::neighbours
