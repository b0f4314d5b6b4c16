#include "neighbours/gpu/guess.cuh"
#include "neighbours/hopper/tiles.cuh"

namespace gpubatch::neighbours {
namespace hopper {
namespace {

/// A thread's Guess for one query. Think of its scores as a table with `side` columns, which every
/// tile lengthens. Any score but the best is in another line or another column than that, so the
/// lines' and the columns' maxima hold the second best, at two comparisons a score.
struct Table {
  static constexpr unsigned side = 8;

  float columns[side];
  Guess lines;  ///< its centre is that of the best line's first score

  __device__ Table() {
    for (float& highest : columns) highest = -HUGE_VALF;
  }

  __device__ void add_line(const float (&scores)[side], unsigned first_centre) {
    float highest = scores[0];
#pragma unroll
    for (unsigned i = 0; i < side; ++i) {
      columns[i] = fmaxf(columns[i], scores[i]);
      if (i > 0) highest = fmaxf(highest, scores[i]);
    }
    add(lines, highest, first_centre);
  }

  /// In a tie for the best, its line and column may not meet at either, so there is no guess.
  __device__ Guess guess_of_quad() const {
    Guess own;
#pragma unroll
    for (unsigned i = 0; i < side; ++i) add(own, columns[i], lines.centre + own_row(i));
    own.second = fmaxf(own.second, lines.second);
    const Guess all = merge_lanes(own, 4);
    return all.second < all.best ? all : Guess{};
  }

 private:
  __device__ static void add(Guess& guess, float score, unsigned centre) {
    guess.second = fmaxf(guess.second, fminf(guess.best, score));
    if (score > guess.best) guess.centre = centre;
    guess.best = fmaxf(guess.best, score);
  }
};

template <bool IsLast>
__device__ void improve(Table (&tables)[2], const Products& products,
                        const float (&inverse_norms)[2], const CentreBound* bounds,
                        const GuessJob& job, unsigned first_centre) {
  const auto centres_left = static_cast<unsigned>(job.k - first_centre);
#pragma unroll
  for (unsigned first = 0; first < 64; first += Table::side) {
    float scores[2][Table::side];
#pragma unroll
    for (unsigned pair = 0; pair < Table::side; pair += 2) {
      const auto own =
          *reinterpret_cast<const gpu::Packet<CentreBound>*>(bounds + own_row(first + pair));
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        const bool is_padding = IsLast && own_row(first + pair + i % 2) >= centres_left;
        scores[i / 2][pair + i % 2] =
            is_padding ? -HUGE_VALF
                       : score(products.values[2 * (first + pair) + i], inverse_norms[i / 2],
                               own.elements[i % 2], job.error);
      }
    }
#pragma unroll
    for (unsigned i = 0; i < 2; ++i)
      tables[i].add_line(scores[i], first_centre + own_row(first) - own_row(0));
  }
}

/// A block takes a tile of queries through all the centres.
__global__ void __launch_bounds__(block_threads, 1) guess_kernel(const GuessJob job) {
  const unsigned stride = gridDim.x * tile_queries;
  Ring::Place place;
  share_out(
      [&](Ring& ring) {
        for (unsigned query = blockIdx.x * tile_queries; query < job.count; query += stride) {
          for (unsigned centre = 0; centre < job.k; centre += tile_rows)
            ring.fetch(place, job.queries, job.centres, job.bounds, {query, centre});
        }
      },
      [&](Ring& ring) {
        Products products{};
        for (unsigned first = blockIdx.x * tile_queries; first < job.count; first += stride) {
          const unsigned query = first + own_query();
          const float inverse_norms[2] = {job.queries.bounds[query].inverse_norm,
                                          job.queries.bounds[query + 8].inverse_norm};
          Table tables[2];
          for (unsigned centre = 0; centre < job.k; centre += tile_rows) {
            const auto* bounds = ring.multiply<CentreBound>(place, job.centres.slabs, products);
            if (centre + tile_rows <= job.k) {
              improve<false>(tables, products, inverse_norms, bounds, job, centre);
            } else {
              improve<true>(tables, products, inverse_norms, bounds, job, centre);
            }
          }
#pragma unroll
          for (unsigned i = 0; i < 2; ++i) {
            const Guess guess = tables[i].guess_of_quad();
            if (lane_number() % 4 == 0 && query + 8 * i < job.count)
              job.guesses[query + 8 * i] = guess;
          }
        }
      });
}

}  // namespace
}  // namespace hopper

void guess_on_hopper(const gpu::Launcher& launcher, const GuessJob& job) {
  hopper::launch(hopper::guess_kernel, launcher, ceil_div(job.count, hopper::tile_queries), job);
}

}  // namespace gpubatch::neighbours
