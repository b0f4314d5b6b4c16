// A workload for testing the engine itself: it yields matches, and fails on demand.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/workload.hpp"

namespace gpubatch::probe {
namespace {

/// Emits (value, 0, index) for each byte of its input, so its output is a stable argsort.
class Probe final : public engine::Workload {
 public:
  explicit Probe(const engine::Context& context)
      : input_(context.inputs[0]),
        tasks_(context.tasks_of(input_.shape().elements(), 1)),
        failing_task_(context.options.count("fail-task")),
        truncated_(context.options.text("truncate")) {}

  [[nodiscard]] engine::Plan plan() const override {
    return {.tasks = tasks_.parts(),
            .yield = engine::Yield::matches,
            .outputs = {{DType::int64, Shape({0})}}};
  }

  [[nodiscard]] engine::Task task(size_t number) const override {
    if (!truncated_.empty() && number == tasks_.parts() - 1) {
      std::filesystem::resize_file(truncated_, 10);
    }
    return {{{engine::Slice::of_elements(tasks_[number])}}};
  }

  [[nodiscard]] std::unique_ptr<engine::Kernel> kernel(
      const engine::KernelSetup& /*setup*/) const override {
    return engine::kernel_from([this](const engine::Work& work) {
      if (work.task == failing_task_) throw Error("the probe failed as asked");
      const engine::Operand& input = work.inputs[0];
      std::vector<io::Match> matches(input.size());
      for (size_t i = 0; i < matches.size(); ++i) {
        matches[i] = {input.as<std::uint8_t>()[i], 0, input.first + i};
      }
      work.emit(matches);
    });
  }

  [[nodiscard]] Json finish(const engine::Results& results) const override {
    std::vector<size_t> indices;
    results.matches->for_each_in_order(
        results.threads, [&](const io::Match& match) { indices.push_back(match.index()); });
    results.outputs.set_main_rows(indices.size());
    if (const auto* output = results.outputs.find()) output->write<size_t>(0, indices);
    return {{"matches", indices.size()}};
  }

  void reference(const engine::Results& /*results*/,
                 engine::Comparison& comparison) const override {
    io::ArrayValues values(input_);
    std::vector<std::pair<long double, size_t>> order;
    for (size_t i = 0; i < input_.shape().elements(); ++i) order.emplace_back(values[i], i);
    std::sort(order.begin(), order.end());
    for (size_t i = 0; i < order.size(); ++i) comparison.expect_element(i, order[i].second);
  }

 private:
  const io::InputArray& input_;
  Split tasks_;
  size_t failing_task_;
  std::string truncated_;
};

}  // namespace
}  // namespace gpubatch::probe

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program<probe::Probe>(
      {"probe",
       "Tests the engine, on the CPU.",
       {"IN"},
       {{"output", "FILE", "the indices of the bytes, sorted by value"},
        {"fail-task", "N", "throw in this task", "1e18"},
        {"truncate", "FILE", "cut this file short before the last task"}}},
      argc, argv);
}
