#include "formula/pass.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/hash.hpp"
#include "core/host_memory.hpp"

namespace gpubatch::formula {
namespace {

engine::Slice output_slice(const Write& write, Range rows, size_t task) {
  const size_t width = write.spec.shape.columns();
  if (write.mask)
    rows = {write.kept_before[task], write.kept_before[task + 1] - write.kept_before[task]};
  return engine::Slice::of_elements({rows.first * width, rows.count * width});
}

/// Of what it computes, which also depends on the results that are to be saved.
std::uint64_t hash_of_work(const Program& program) {
  Hasher hasher;
  for (const Stage& stage : program.stages) {
    hasher.add(fmt::format("{} {} {} {};", fmt::underlying(stage.kind), stage.domain, stage.kept(),
                           stage.quantile.fraction));
    for (const Instruction& it : stage.code) {
      hasher.add(fmt::format("{} {} {} {} {} {};", fmt::underlying(it.kind), it.arguments,
                             fmt::underlying(it.op), it.word, it.operand, it.at.offset));
      for (const Affine::Term& term : it.at.terms)
        hasher.add(fmt::format("{} {};", term.divisor, term.stride));
    }
    for (const Stage::Result& it : stage.results) {
      hasher.add(fmt::format("{} {} {};", it.value, it.second, fmt::underlying(it.accumulator)));
      // These are in their second revision, whose results must not mix with saved ones of the
      // first.
      if (stage.kind == Stage::Kind::select || it.accumulator == Accumulator::variance)
        hasher.add("revision 2;");
    }
  }
  for (const Window& window : program.windows) hasher.add(fmt::format("{};", window.input));
  for (const Table& table : program.tables) hasher.add(std::as_bytes(std::span(*table)));
  return hasher.value();
}

}  // namespace

std::string explain_fault(const std::vector<std::string>& complaints, size_t fault, bool has_rows) {
  std::string complaint = complaints.at(fault % most_checks);
  return complaint.insert(complaint.find('\n'),
                          has_rows ? fmt::format(", in row {}", fault / most_checks) : "");
}

std::function<std::unique_ptr<engine::Kernel>(const engine::KernelSetup&)> kernels_of(
    const Program& program, [[maybe_unused]] engine::Backend backend) {
  if constexpr (gpu::compiled_in) {
    if (backend == engine::Backend::gpu) return gpu_kernels(program);
  }
  return [&program](const engine::KernelSetup& setup) { return cpu_kernel(program, setup); };
}

size_t cpu_step_rows(const Cut& cut) {
  return std::clamp<size_t>(64 * kib / cut.width, 1, cut.step_rows);
}

engine::Pass pass_for(const Program& program, const Batch& batch, const engine::Job& job) {
  const Split tasks{{0, batch.cut.rows}, program.task_rows};
  const auto step_of = [&program](Range rows) {
    engine::Step step{{}, rows};
    for (const Window& window : program.windows) step.inputs.push_back(window.slice_for(rows));
    return step;
  };
  double operations = 0;
  for (const Stage& stage : program.stages)
    operations += static_cast<double>(stage.width()) * static_cast<double>(stage.code.size());
  engine::Pass pass{
      .tasks = tasks.parts(),
      .task =
          [=, &program, &batch](size_t number) {
            std::vector<engine::Slice> outputs;
            for (const Write* write : batch.writes)
              outputs.push_back(output_slice(*write, tasks[number], number));
            return engine::task_from({tasks[number], program.step_rows}, step_of,
                                     std::move(outputs));
          },
      .kernel = kernels_of(program, job.backend),
      .cost = {.operations = operations * static_cast<double>(batch.cut.rows),
               .weight = std::nullopt},
      .explain_fault =
          [&program](size_t fault) { return explain_fault(program.complaints, fault, true); },
      .kernel_name = fmt::format("{} stages", program.stages.size()),
      .parameters = hash_of_work(program)};
  for (const Window& window : program.windows) pass.sources.push_back(window.source);
  for (const Write* write : batch.writes) {
    pass.arrays.push_back(write->spec);
    pass.largest_outputs.push_back(program.task_rows * write->spec.shape.columns());
  }
  if (program.partial_bytes == 0) return pass;
  pass.reduction = {program.partial_bytes,
                    [&program](std::byte* left, const std::byte* right, ThreadPool&) {
                      program.merge(left, right);
                    },
                    program.partial_bytes > 64 * kib};
  return pass;
}

void run_on_host(const Program& program, size_t rows, std::byte* partial, Word* output) {
  Arena counter;
  cpu_kernel(program, {engine::Backend::cpu, 1, 0, counter});
  const HostBuffer memory(counter.used());
  Arena arena(memory.data());
  const auto kernel = cpu_kernel(program, {engine::Backend::cpu, 1, 0, arena});
  size_t fault = engine::no_fault;
  const Split steps{{0, rows}, program.step_rows};
  for (size_t i = 0; i < steps.parts(); ++i) {
    kernel->run({.items = steps[i],
                 .outputs = {{{}, reinterpret_cast<std::byte*>(output)}},
                 .partial = partial,
                 .fault = &fault});
    if (fault != engine::no_fault)
      throw InputError(explain_fault(program.complaints, fault, rows > 1));
  }
}

}  // namespace gpubatch::formula
