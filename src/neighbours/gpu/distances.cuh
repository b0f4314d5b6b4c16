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
class Transposer {
 public:
  /// Gives each of the first `count` lanes the distance from the warp's query to its own row.
  template <Metric Kind>
  __device__ double distance(const Operands& in, size_t query, std::uint32_t row, unsigned count) {
    numbers_[lane_number()] = row;
    // Each slab waits for memory, so a few rows go in few and wide ones.
    const unsigned runs = count <= few_rows ? in_flight : 1;
    const unsigned width = runs * gpu::warp_size;
    const double* own = rows_ + lane_number() * (width + 1);
    double sum = 0;
    double query_square = 0;
    double row_square = 0;
    for (unsigned first = 0; first < in.columns; first += width) {
      __syncwarp();
      load(in, query, first, count, runs);
      __syncwarp();
      const unsigned columns = lane_number() < count ? min(in.columns - first, width) : 0;
#pragma unroll 8
      for (unsigned i = 0; i < columns; ++i) {
        sum += term<Kind>(query_[i], own[i]);
        query_square += query_[i] * query_[i];
        row_square += own[i] * own[i];
      }
    }
    __syncwarp();
    return distance_from<Kind>(sum, query_square, row_square);
  }

 private:
  static constexpr unsigned in_flight = 8;
  static constexpr unsigned few_rows = gpu::warp_size / in_flight;

  /// Copies the elements `from(i)` to `to(i)`, for each i below in_flight.
  template <class From, class To>
  __device__ static void copy(Elements stored, const From& from, const To& to) {
    detail::visit_on_gpu(stored.dtype, [&]<class Stored>(Stored) {
      Stored loaded[in_flight];
#pragma unroll
      for (unsigned i = 0; i < in_flight; ++i) loaded[i] = stored.as<Stored>()[from(i)];
#pragma unroll
      for (unsigned i = 0; i < in_flight; ++i) to(i) = static_cast<double>(value_of(loaded[i]));
    });
  }

  /// A slab is `runs` times a warp wide. What lies past the last row or column repeats it.
  __device__ void load(const Operands& in, size_t query, unsigned first, unsigned count,
                       unsigned runs) {
    const auto column_of = [&](unsigned run) {
      return min(first + run * gpu::warp_size + lane_number(), in.columns - 1);
    };
    const unsigned shift = __ffs(runs) - 1;
    if (runs == 1) {
      query_[lane_number()] = in.queries.at<double>(query * in.columns + column_of(0));
    } else {
      copy(
          in.queries, [&](unsigned i) { return query * in.columns + column_of(i); },
          [&](unsigned i) -> double& { return query_[i * gpu::warp_size + lane_number()]; });
    }
#pragma unroll 1
    for (unsigned done = 0; done < count * runs; done += in_flight) {
      const auto row_of = [=](unsigned i) { return (done + i) >> shift; };
      copy(
          in.rows,
          [&](unsigned i) {
            return size_t{numbers_[min(row_of(i), count - 1)]} * in.columns +
                   column_of(i & (runs - 1));
          },
          [&](unsigned i) -> double& {
            return rows_[(done + i) * gpu::warp_size + row_of(i) + lane_number()];
          });
    }
  }

  double rows_[gpu::warp_size * (gpu::warp_size + 1)];  ///< each padded by one, to spread the banks
  double query_[in_flight * gpu::warp_size];
  std::uint32_t numbers_[gpu::warp_size];
};

inline constexpr unsigned float64_tile_side = 64;

/// Fills a row of `distances` for each of the `count` listed queries, with one for each of `rows`.
void measure_tiles(const gpu::Launcher& launcher, const Operands& in, const std::uint32_t* queries,
                   size_t count, Range rows, double* distances);

}  // namespace gpubatch::neighbours
