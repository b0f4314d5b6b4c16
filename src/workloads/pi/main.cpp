#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/model/runner.hpp"
#include "workloads/pi/pi.hpp"

namespace gpubatch::pi {
namespace {

Split tasks_for(engine::Runner& runner) {
  const size_t samples = runner.job.options().count("samples", 1);
  const std::optional<size_t> chunk_bytes = runner.job.settings.chunk_bytes;
  // Some hundreds of tasks to share out, until each is a few milliseconds of a GPU's time.
  const size_t usual = std::clamp(std::bit_floor(samples / 128), mib, 2 * gib);
  const size_t most = runner.wants_short_tasks() ? 64 * mib : usual;
  const size_t pairs = chunk_bytes ? *chunk_bytes / sizeof(PhiloxWords) : std::min(usual, most) / 2;
  return runner.tasks_of(samples, 2 * std::bit_floor(std::clamp<size_t>(pairs, 1, 2 * gib)));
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

void estimate(engine::Runner& runner) {
  const Problem problem{runner.job.options().count("seed"), tasks_for(runner)};
  const size_t samples = problem.tasks.whole.count;
  const auto count = static_cast<double>(samples);
  const auto* output = runner.reserve({DType::uint64, Shape()});
  const engine::Outcome outcome =
      runner.run({.tasks = problem.tasks.parts(),
                  .task = [](size_t) { return engine::Task{{engine::Step{}}}; },
                  .kernel = engine::kernels_for(problem),
                  .reduction = engine::sums_of<size_t>(1),
                  .cost = {.operations = count, .weight = 10}});
  if (!runner.job.is_root()) return;

  const size_t hits = *outcome.partial_as<size_t>();
  engine::write_all(output, std::span(&hits, 1));
  const double share = static_cast<double>(hits) / count;
  runner.answer = {.result = {{"samples", samples},
                              {"hits", hits},
                              {"estimate", 4 * share},
                              {"standard_error", 4 * std::sqrt(share * (1 - share) / count)}},
                   .tolerance = tolerance_of(DType::uint64)};
  runner.reference([&](Comparison& comparison) {
    comparison.expect_element(0, plain_hits(problem.seed, samples));
  });
}

}  // namespace
}  // namespace gpubatch::pi

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "pi",
       .purpose = "Estimates pi from random points. The hits are the same on any device.",
       .version = 1,
       .options = {{"samples", "N", "how many points", "", true},
                   {"seed", "N", "picks the points", "0"}},
       .results = {{"samples", "the points drawn"},
                   {"hits", "those within the circle"},
                   {"estimate", "of pi"},
                   {"standard_error", "of the estimate"}},
       .reads_once = true,
       .function = pi::estimate},
      argc, argv);
}
