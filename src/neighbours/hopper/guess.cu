#include "neighbours/gpu/guess.cuh"
#include "neighbours/hopper/tiles.cuh"

namespace gpubatch::neighbours {
namespace hopper {
namespace {

/// A score carries its place among a thread's 64 in its last bits, so a maximum keeps both.
constexpr unsigned place_mask = 63;

template <bool IsLast>
__device__ void improve(Guess (&guesses)[2], const Products& products,
                        const float (&inverse_norms)[2], const CentreBound* bounds,
                        const GuessJob& job, unsigned first_centre) {
  const float before[2] = {guesses[0].best, guesses[1].best};
  const auto centres_left = static_cast<unsigned>(job.k - first_centre);
#pragma unroll
  for (unsigned j = 0; j < 32; ++j) {
    const auto pair = *reinterpret_cast<const gpu::Packet<CentreBound>*>(bounds + own_row(2 * j));
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) {
      const unsigned place = 2 * j + i % 2;
      const float plain =
          score(products.values[4 * j + i], inverse_norms[i / 2], pair.elements[i % 2], job.error);
      float marked = __uint_as_float((__float_as_uint(plain) & ~place_mask) | place);
      if (IsLast && own_row(place) >= centres_left) marked = -HUGE_VALF;
      Guess& guess = guesses[i / 2];
      guess.second = fmaxf(guess.second, fminf(guess.best, marked));
      guess.best = fmaxf(guess.best, marked);
    }
  }
#pragma unroll
  for (unsigned i = 0; i < 2; ++i) {
    if (guesses[i].best > before[i])
      guesses[i].centre = first_centre + own_row(__float_as_uint(guesses[i].best) & place_mask);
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
          Guess guesses[2];
          for (unsigned centre = 0; centre < job.k; centre += tile_rows) {
            const auto* bounds = ring.multiply<CentreBound>(place, job.centres.slabs, products);
            if (centre + tile_rows <= job.k) {
              improve<false>(guesses, products, inverse_norms, bounds, job, centre);
            } else {
              improve<true>(guesses, products, inverse_norms, bounds, job, centre);
            }
          }
#pragma unroll
          for (unsigned i = 0; i < 2; ++i) {
            const Guess guess = merge_lanes(guesses[i], 4);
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
