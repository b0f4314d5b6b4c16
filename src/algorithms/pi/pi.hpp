#pragma once

#include <memory>

#include "core/philox.hpp"
#include "engine/model/kernel.hpp"

namespace gpubatch::engine {
class Runner;
}

namespace gpubatch::pi {

/// Gives rank 0 how many of the random points fall within the circle. Collective.
size_t count_hits(engine::Runner& runner, std::uint64_t seed, size_t samples);
/// The same count by a plain loop, for --verify.
size_t plain_hits(std::uint64_t seed, size_t samples);

/// Each Philox counter gives two samples. A task is a power of two of counters, at most 2³¹, so
/// they share their high word. Its partial is its hits.
struct Problem {
  std::uint64_t seed;
  Split tasks;
};

/// The test is in integers, so that every device agrees.
GPUBATCH_FN inline unsigned hit(std::uint32_t x_word, std::uint32_t y_word) {
  const std::uint64_t x = x_word >> 1U;
  const std::uint64_t y = y_word >> 1U;
  return (x * x + y * y) >> 62U == 0 ? 1 : 0;
}

GPUBATCH_FN inline unsigned hits_of_pair(std::uint64_t seed, std::uint64_t counter) {
  const PhiloxWords words = philox(seed, counter);
  return hit(words.v[0], words.v[1]) + hit(words.v[2], words.v[3]);
}

/// An odd count of samples ends with half a pair.
GPUBATCH_FN inline unsigned hits_of_remainder(std::uint64_t seed, Range samples) {
  const PhiloxWords words = philox(seed, samples.end() / 2);
  return samples.count % 2 == 0 ? 0 : hit(words.v[0], words.v[1]);
}

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

}  // namespace gpubatch::pi
