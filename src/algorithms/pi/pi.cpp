#include "algorithms/pi/pi.hpp"

#include <algorithm>
#include <bit>

#include "core/simd.hpp"
#include "engine/model/runner.hpp"

namespace gpubatch::pi {
namespace {

Split tasks_for(engine::Runner& runner, size_t samples) {
  const std::optional<size_t> chunk_bytes = runner.job.settings.chunk_bytes;
  // Some hundreds of tasks to share out, until each is a few milliseconds of a GPU's time.
  const size_t usual = std::clamp(std::bit_floor(samples / 128), mib, 2 * gib);
  const size_t most = runner.wants_short_tasks() ? 64 * mib : usual;
  const size_t pairs = chunk_bytes ? *chunk_bytes / sizeof(PhiloxWords) : std::min(usual, most) / 2;
  return runner.tasks_of(samples, 2 * std::bit_floor(std::clamp<size_t>(pairs, 1, 2 * gib)));
}

}  // namespace

size_t count_hits(engine::Runner& runner, std::uint64_t seed, size_t samples) {
  const Problem problem{seed, tasks_for(runner, samples)};
  const engine::Outcome outcome =
      runner.run({.tasks = problem.tasks.parts(),
                  .task = [](size_t) { return engine::Task{{engine::Step{}}}; },
                  .kernel = engine::kernels_for(problem),
                  .reduction = engine::sums_of<size_t>(1),
                  .cost = {.operations = static_cast<double>(samples), .weight = 10}});
  return runner.job.is_root() ? *outcome.partial_as<size_t>() : 0;
}

size_t plain_hits(std::uint64_t seed, size_t samples) {
  size_t hits = 0;
  for (size_t i = 0; i < samples; ++i) {
    const PhiloxWords words = philox(seed, i / 2);
    const size_t x = words.v[2 * (i % 2)] / 2;
    const size_t y = words.v[2 * (i % 2) + 1] / 2;
    if (x * x + y * y < size_t{1} << 62) ++hits;
  }
  return hits;
}

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& /*setup*/) {
  return engine::kernel_from([problem](const engine::Work& work) {
    *work.partial_as<size_t>() =
        vectorised([seed = problem.seed, samples = problem.tasks[work.task]] {
          size_t hits = hits_of_remainder(seed, samples);
          for (size_t pair = samples.first / 2; pair < samples.end() / 2; ++pair)
            hits += hits_of_pair(seed, pair);
          return hits;
        });
  });
}

}  // namespace gpubatch::pi
