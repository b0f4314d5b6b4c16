#pragma once

#include "neighbours/gpu/half_rows.cuh"
#include "search/scanner.hpp"

namespace gpubatch::neighbours {

struct alignas(16) Neighbour {
  static constexpr std::uint64_t nobody = UINT64_MAX;

  double distance = HUGE_VAL;
  std::uint64_t index = nobody;

  [[nodiscard]] __device__ bool comes_before(const Neighbour& other) const {
    return distance < other.distance || (distance == other.distance && index < other.index);
  }
};

/// The Taker that keeps each query's k nearest, in order. Rows may come in any order, and twice.
struct TopK {
  static constexpr bool learns = true;

  Neighbour* lists;
  unsigned k;
  size_t first_row;  ///< the index of the step's first
  bool zero_is_nearest;

  __device__ double limit(size_t query) const {
    const Neighbour worst = lists[query * k + k - 1];
    // In a mass of equal rows, later ones lose the tie.
    const bool is_settled = zero_is_nearest && worst.distance == 0 && worst.index < first_row;
    return is_settled ? search::Scan::closed : worst.distance;
  }

  /// Merges a warp's offers into the list at once, so its entries move at most once.
  __device__ void take(size_t query, bool within, std::uint32_t row, double distance) const {
    Neighbour* list = lists + query * k;
    const Neighbour offer{distance, first_row + row};
    unsigned place = within ? entries_before(list, offer) : k;
    if (place < k && list[place].index == offer.index) place = k;
    const unsigned offers = __ballot_sync(~0U, place < k);
    if (offers == 0) return;

    unsigned first_place = k;
    const unsigned among_entries = place;
    for (unsigned left = offers; left != 0; left &= left - 1) {
      const int lane = __ffs(left) - 1;
      const Neighbour other{__shfl_sync(~0U, distance, lane),
                            first_row + __shfl_sync(~0U, row, lane)};
      place += other.comes_before(offer) ? 1 : 0;
      first_place = min(first_place, __shfl_sync(~0U, among_entries, lane));
    }
    make_room(list, first_place, place);
    if (place < k) list[place] = offer;
    __syncwarp();
  }

 private:
  __device__ unsigned entries_before(const Neighbour* list, const Neighbour& offer) const {
    unsigned low = 0;
    for (unsigned high = k; low < high;) {
      const unsigned middle = (low + high) / 2;
      if (list[middle].comes_before(offer)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /// From the end backwards, moves each entry past the offers that come before it.
  __device__ void make_room(Neighbour* list, unsigned first_place, unsigned place) const {
    const unsigned lane = lane_number();
    for (unsigned run = ceil_div(k - first_place, gpu::warp_size); run-- > 0;) {
      const unsigned first = first_place + run * gpu::warp_size;
      unsigned taken = place < k && place - first < gpu::warp_size ? 1U << (place - first) : 0;
      for (unsigned distance = gpu::warp_size / 2; distance > 0; distance /= 2)
        taken |= __shfl_xor_sync(~0U, taken, distance);
      const unsigned shift =
          __popc(__ballot_sync(~0U, place < first)) + __popc(taken & ((1U << lane) - 1));
      const bool moves = first + lane < k && (taken >> lane & 1U) == 0;
      const Neighbour entry = moves ? list[first + lane - shift] : Neighbour{};
      __syncwarp();
      if (moves) list[first + lane] = entry;
    }
    __syncwarp();
  }
};

}  // namespace gpubatch::neighbours
