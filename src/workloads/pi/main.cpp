#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/workload.hpp"
#include "workloads/pi/pi.hpp"

namespace gpubatch::pi {
namespace {

Split tasks_for(const engine::Context& context) {
  const size_t samples = context.options.count("samples", 1);
  // Some hundreds of tasks to share out, until each is a few milliseconds of a GPU's time.
  const size_t usual = std::clamp(std::bit_floor(samples / 128), mib, 2 * gib);
  const size_t pairs = context.chunk_bytes ? *context.chunk_bytes / sizeof(PhiloxWords) : usual / 2;
  return {{0, samples}, 2 * std::bit_floor(std::clamp<size_t>(pairs, 1, 2 * gib))};
}

class Pi final : public engine::WorkloadOf<Problem> {
 public:
  explicit Pi(const engine::Context& context)
      : WorkloadOf({context.options.count("seed"), tasks_for(context)}) {}

  [[nodiscard]] engine::Plan plan() const override {
    return {.tasks = problem_.tasks.parts(),
            .operations = static_cast<double>(samples()),
            .outputs = {{DType::uint64, Shape()}},
            .partial_bytes = sizeof(size_t),
            .operation_cost = 10};
  }

  void merge(std::byte* left, const std::byte* right, ThreadPool& /*threads*/) const override {
    engine::add_into<size_t>(left, right);
  }

  [[nodiscard]] Json finish(const engine::Results& results) const override {
    const size_t hits = *results.partial_as<size_t>();
    results.write(std::span(&hits, 1));
    const auto count = static_cast<double>(samples());
    const double share = static_cast<double>(hits) / count;
    return {{"samples", samples()},
            {"hits", hits},
            {"estimate", 4 * share},
            {"standard_error", 4 * std::sqrt(share * (1 - share) / count)}};
  }

  void reference(const engine::Results& /*results*/,
                 engine::Comparison& comparison) const override {
    size_t hits = 0;
    for (size_t i = 0; i < samples(); ++i) {
      const PhiloxWords words = philox(problem_.seed, i / 2);
      const size_t x = words.v[2 * (i % 2)] / 2;
      const size_t y = words.v[2 * (i % 2) + 1] / 2;
      if (x * x + y * y < size_t{1} << 62) ++hits;
    }
    comparison.expect_element(0, hits);
  }

 private:
  [[nodiscard]] size_t samples() const { return problem_.tasks.whole.count; }
};

}  // namespace
}  // namespace gpubatch::pi

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program<pi::Pi>(
      {.name = "pi",
       .purpose = "Estimates pi from random points. The hits are the same on any device.",
       .options = {{"samples", "N", "how many points", "", true},
                   {"seed", "N", "picks the points", "0"}}},
      argc, argv);
}
