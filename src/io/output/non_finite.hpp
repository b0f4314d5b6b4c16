#pragma once

#include <atomic>
#include <cmath>

#include "core/dtype.hpp"
#include "core/simd.hpp"

namespace gpubatch::io {

/// Counts NaN and infinity, from many threads.
struct NonFinite {
  std::atomic<size_t> nans = 0;
  std::atomic<size_t> infinities = 0;

  void add(Elements elements, size_t count) {
    visit(elements.dtype, [&]<class Stored>(Stored) {
      if constexpr (is_float_type<Stored>) {
        const auto count_if = [&](auto counts) {
          return vectorised([=, values = elements.as<Stored>()] {
            size_t found = 0;
            for (size_t i = 0; i < count; ++i) found += counts(value_of(values[i])) ? 1U : 0U;
            return found;
          });
        };
        const size_t either = count_if([](auto value) { return !std::isfinite(value); });
        const size_t not_numbers =
            either == 0 ? 0 : count_if([](auto value) { return std::isnan(value); });
        nans += not_numbers;
        infinities += either - not_numbers;
      }
    });
  }
};

}  // namespace gpubatch::io
