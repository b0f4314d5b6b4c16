#include <cmath>

#include "algorithms/pi/pi.hpp"
#include "engine/command/workload.hpp"

namespace gpubatch::pi {
namespace {

void run(engine::Runner& runner, const engine::CommandLine& command, engine::Answer& answer) {
  const std::uint64_t seed = command.options.count("seed");
  const size_t samples = command.options.count("samples", 1);
  const auto* output = runner.reserve({DType::uint64, Shape()});
  const size_t hits = count_hits(runner, seed, samples);
  if (!runner.job.is_root()) return;

  const auto count = static_cast<double>(samples);
  engine::write_all(output, std::span(&hits, 1));
  const double share = static_cast<double>(hits) / count;
  answer = {.result = {{"samples", samples},
                       {"hits", hits},
                       {"estimate", 4 * share},
                       {"standard_error", 4 * std::sqrt(share * (1 - share) / count)}},
            .tolerance = tolerance_of(DType::uint64)};
  runner.reference(
      [&](Comparison& comparison) { comparison.expect_element(0, plain_hits(seed, samples)); });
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
       .run = pi::run},
      argc, argv);
}
