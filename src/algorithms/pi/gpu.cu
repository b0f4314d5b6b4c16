#include "algorithms/pi/pi.hpp"
#include "gpu/reduction.cuh"

namespace gpubatch::pi {
namespace {

/// The loop is bound by its integer instructions, so the host works out the keys for it.
struct RoundKeys {
  detail::Halves of_round[detail::philox_round_count];

  explicit RoundKeys(std::uint64_t seed) {
    for (unsigned round = 0; round < detail::philox_round_count; ++round)
      of_round[round] = detail::philox_round_key(detail::halves_of(seed), round);
  }
};

/// x² + y² - 2⁶⁴ for whole words, to within 2⁴³. Floats leave the integer multiplier to Philox.
__device__ float excess(unsigned x_word, unsigned y_word) {
  const auto x = static_cast<float>(x_word);
  const auto y = static_cast<float>(y_word);
  return fmaf(x, x, fmaf(y, y, -0x1p64F));
}

__device__ __noinline__ unsigned exact_hits(uint4 words) {
  return hit(words.x, words.y) + hit(words.z, words.w);
}

__device__ unsigned hits_of_counter(const RoundKeys& keys, unsigned counter_low,
                                    unsigned counter_high) {
  PhiloxWords words{{counter_low, counter_high, 0, 0}};
#pragma unroll
  for (const detail::Halves key : keys.of_round) words = detail::philox_round(words, key);
  const auto [x, y, z, w] = words.v;
  const float first = excess(x, y);
  const float second = excess(z, w);
  if (fminf(fabsf(first), fabsf(second)) < 0x1p45F) return exact_hits({x, y, z, w});
  return (__float_as_uint(first) >> 31U) + (__float_as_uint(second) >> 31U);
}

void launch(const gpu::Reduction<size_t>& reduction, const engine::Work& work, std::uint64_t seed,
            Range samples) {
  auto* result = work.partial_as<size_t>();
  const RoundKeys keys(seed);
  const auto first_low = static_cast<unsigned>(samples.first / 2);
  const auto high = static_cast<unsigned>(samples.first / 2 >> 32U);
  const auto pairs = static_cast<unsigned>(samples.count / 2);
  reduction.run(
      work.launcher, 1,
      [=] __device__(size_t, gpu::Strand strand) {
        unsigned hits = 0;
#pragma unroll 4
        for (auto i = static_cast<unsigned>(strand.index); i < pairs;
             i += static_cast<unsigned>(strand.count)) {
          hits += hits_of_counter(keys, first_low + i, high);
        }
        return size_t{hits};
      },
      [=] __device__(size_t, size_t hits) { *result = hits + hits_of_remainder(seed, samples); });
}

class GpuKernel final : public engine::Kernel {
 public:
  GpuKernel(const Problem& problem, const engine::KernelSetup& setup)
      : problem_(problem),
        reduction_(setup.scratch, setup.block_size, 1, problem.tasks.part_size / 2) {}

  void warm_up(const engine::Work& work) override { launch(reduction_, work, 0, {}); }

  void run(const engine::Work& work) override {
    launch(reduction_, work, problem_.seed, problem_.tasks[work.task]);
  }

 private:
  Problem problem_;
  gpu::Reduction<size_t> reduction_;
};

}  // namespace

std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  return std::make_unique<GpuKernel>(problem, setup);
}

}  // namespace gpubatch::pi
