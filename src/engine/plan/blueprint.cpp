#include "engine/plan/blueprint.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace gpubatch::engine {
namespace {

bool same_file(const std::filesystem::path& left, const std::filesystem::path& right) {
  std::error_code absent;
  return std::filesystem::equivalent(left, right, absent) ||
         (left.filename() == right.filename() &&
          std::filesystem::equivalent(folder_of(left), folder_of(right), absent));
}

}  // namespace

Blueprint::Blueprint(const Definition& definition, const Context& context)
    : inputs(context.inputs),
      backend(context.backend),
      ranks(context.ranks),
      workload(definition.create(context)),
      plan(workload->plan()) {
  ensure(plan.tasks > 0 && !plan.outputs.empty(), "a plan needs a task and a main output");
  for (size_t i = plan.sources.size(); i < inputs.size(); ++i) plan.sources.push_back(i);
}

size_t Blueprint::streamed_bytes() const {
  size_t bytes = 0;
  for (const io::InputArray& input : inputs) bytes += input.bytes();
  if (plan.yield == Yield::slice)
    bytes += plan.outputs[0].shape.elements() * output_element_bytes();
  return bytes;
}

size_t Blueprint::output_element_bytes() const { return size_of(plan.outputs[0].dtype); }

Workspace::Workspace(const Blueprint& blueprint, const KernelSetup& setup)
    : fault(setup.scratch.take<size_t>(1)), kernel(blueprint.workload->kernel(setup)) {
  const auto take = [&](size_t bytes) {
    return std::span(setup.scratch.take<std::byte>(bytes), bytes);
  };
  const Task largest = blueprint.workload->task(0);
  for (size_t i = 0; i < blueprint.plan.sources.size(); ++i) {
    dtypes.at(i) = blueprint.inputs[blueprint.plan.sources[i]].dtype();
    inputs.at(i) = take(largest.steps.at(0).at(i).size() * size_of(dtypes.at(i)));
  }
  if (blueprint.plan.yield == Yield::slice) {
    result = take(largest.output.size() * blueprint.output_element_bytes());
  } else if (setup.backend == Backend::gpu) {
    // A CPU kernel writes its partial straight into the merge tree's memory.
    result = take(blueprint.plan.partial_bytes);
  }
}

size_t workspace_bytes(const Blueprint& blueprint, size_t threads, unsigned block_size) {
  Arena counter;
  const Workspace measured(blueprint, {blueprint.backend, threads, block_size, counter});
  return counter.used();
}

void check_destinations(const Blueprint& blueprint, const Options& options,
                        const std::filesystem::path& kept) {
  std::vector<std::string> written;
  for (const OutputSpec& spec : blueprint.plan.outputs) {
    if (!options.has(spec.option)) continue;
    io::check_output(options.text(spec.option), spec.dtype, spec.shape, kept);
    written.push_back(spec.option);
  }
  if (options.has("record")) {
    require_writable(options.text("record"));
    written.emplace_back("record");
  }

  std::vector<std::string> spoken_for;
  if (options.has("expect")) spoken_for.emplace_back("expect");
  for (const std::string& option : written) {
    const std::string path = options.text(option);
    for (const std::string& other : spoken_for) {
      if (same_file(path, options.text(other))) {
        throw InputError(fmt::format("--{} and --{} both name {}", other, option, path));
      }
    }
    spoken_for.push_back(option);
    if (!stamp_of(path)) continue;
    for (const io::InputArray& input : blueprint.inputs) {
      for (const io::ArrayFile& file : input.files()) {
        if (same_file(path, file.path)) {
          throw InputError(fmt::format("--{} would replace the input {}", option, file.path));
        }
      }
    }
  }
}

}  // namespace gpubatch::engine
