#pragma once

#include <cstdint>

#include "neighbours/bound.hpp"

// The filter, turned round to find one nearest centre in one look at the products. A pair's score
// is the highest QueryBound::offset at which it would still pass. So the best score gives a limit,
// and if the second best fails at that limit, no other centre can be as near.
namespace gpubatch::neighbours {

struct alignas(8) CentreBound {
  float norm;
  float offset;
};

/// A centre too long for float32 is taken for a shorter one, which only raises its scores.
GPUBATCH_FN inline CentreBound centre_bound(double square) {
  const double norm = norm_of(square);
  return {static_cast<float>(std::fmin(norm, 0x1p100)),
          lowered(std::fmin(square / 2 / norm, 0x1p99))};
}

GPUBATCH_FN inline float score(float product, float query_inverse_norm, CentreBound centre,
                               float error) {
#ifdef __CUDA_ARCH__
  return (fmaf(-query_inverse_norm, centre.offset, product) + error) * centre.norm;
#else
  return (product - query_inverse_norm * centre.offset + error) * centre.norm;
#endif
}

struct Guess {
  /// More than the relative error of a score's own rounding.
  static constexpr double blur = 0x1p-20;

  float best = -HUGE_VALF;
  float second = -HUGE_VALF;
  std::uint32_t centre = 0;

  GPUBATCH_FN void merge(const Guess& other) {
    second = std::fmax(std::fmax(second, other.second), std::fmin(best, other.best));
    if (other.best > best) centre = other.centre;
    best = std::fmax(best, other.best);
  }

  /// A distance that the guessed centre is within, from the squares of the two centred rows.
  [[nodiscard]] GPUBATCH_FN double limit(Metric metric, size_t columns, float error,
                                         double query_square, double centre_square) const {
    const double norm = norm_of(query_square);
    if (!(query_square < 0x1p196 && centre_square < 0x1p196)) return HUGE_VAL;
    const double least = best - blur * std::fabs(best) -
                         (2.0 * error + 0x1p-18) * norm_of(centre_square) -
                         0x1p-18 * centre_square / norm;
    const double reach =
        std::fmax(query_square * (1 + 0x1p-29) - 2 * norm * least, 0.0) * (1 + 0x1p-29);
    return metric == Metric::l2 ? std::sqrt(reach)
                                : reach / 2 + static_cast<double>(columns + 16) * 0x1p-49;
  }

  [[nodiscard]] GPUBATCH_FN bool is_certain(QueryBound at_limit) const {
    return second * (second < 0 ? 1 - blur : 1 + blur) < at_limit.offset;
  }
};

}  // namespace gpubatch::neighbours
