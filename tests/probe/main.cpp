// A workload for testing the engine itself: it yields matches, and fails on demand.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "core/units.hpp"
#include "engine/command/workload.hpp"

namespace gpubatch::probe {
namespace {

/// Emits (value, 0, index) for each byte of its input.
engine::Outcome emit_bytes(engine::Runner& runner, const Options& options) {
  const size_t count = runner.job.inputs[0].shape().elements();
  const Split tasks = runner.tasks_of(count, runner.usual_task_items(count, 1));
  const size_t failing_task = options.count("fail-task");
  const std::string truncated = options.text("truncate");
  const auto task = [&](size_t number) {
    if (!truncated.empty() && number == tasks.parts() - 1)
      std::filesystem::resize_file(truncated, 10);
    return engine::Task{{engine::Step{{engine::Slice::of_elements(tasks[number])}}}};
  };
  const std::string times = options.text("task-times");
  const std::chrono::duration<double> pause(
      times.empty() ? 0 : parse_real(split(times, ',').at(runner.job.placement.rank)));
  const auto emit = [&](const engine::Work& work) {
    std::this_thread::sleep_for(pause);
    if (work.task == failing_task) throw Error("the probe failed as asked");
    const engine::Operand& input = work.inputs[0];
    std::vector<io::Match> matches(input.size());
    for (size_t i = 0; i < matches.size(); ++i) {
      matches[i] = {input.as<std::uint8_t>()[i], 0, input.first + i};
    }
    work.emit(matches);
  };
  return runner.run(
      {.tasks = tasks.parts(),
       .task = task,
       .sources = {&runner.job.inputs[0]},
       .kernel = [&](const engine::KernelSetup&) { return engine::kernel_from(emit); },
       .matches = io::MatchRules{}});
}

void reference(const Array& input, Comparison& comparison) {
  ArrayValues values(input);
  std::vector<std::pair<long double, size_t>> order;
  for (size_t i = 0; i < input.shape().elements(); ++i) order.emplace_back(values[i], i);
  std::sort(order.begin(), order.end());
  for (size_t i = 0; i < order.size(); ++i) comparison.expect_element(i, order[i].second);
}

/// A stable argsort.
void sort_bytes(engine::Runner& runner, const engine::CommandLine& command,
                engine::Answer& answer) {
  runner.reserve({DType::int64, Shape({0})});
  const engine::Outcome outcome = emit_bytes(runner, command.options);
  runner.write_list({{{DType::int64, Shape({outcome.matches})},
                      [](const io::Match& match) { return match.index; }}});
  answer.result["matches"] = outcome.matches;
  runner.reference([&](Comparison& comparison) { reference(runner.job.inputs[0], comparison); });
}

}  // namespace
}  // namespace gpubatch::probe

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "probe",
       .purpose = "Tests the engine, on the CPU.",
       .inputs = {{"in", "bytes"}},
       .options = {engine::output_option("the indices of the bytes, sorted by value,"),
                   {"fail-task", "N", "throw in this task", "1e18"},
                   {"task-times", "SECONDS,...", "that a task takes on each rank"},
                   {"truncate", "FILE", "cut this file short before the last task"}},
       .reads_once = true,
       .run = probe::sort_bytes},
      argc, argv);
}
