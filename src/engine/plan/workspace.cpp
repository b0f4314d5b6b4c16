#include "engine/plan/workspace.hpp"

#include <set>

namespace gpubatch::engine {

Workspace::Workspace(const Job& /*job*/, const Pass& pass, const KernelSetup& setup)
    : fault(setup.scratch.take<size_t>(1)), kernel(pass.kernel(setup)) {
  const auto take = [&](size_t bytes) {
    return std::span(setup.scratch.take<std::byte>(bytes), bytes);
  };
  const Task largest = pass.task(0);
  for (size_t i = 0; i < pass.sources.size(); ++i) {
    const DType dtype = pass.sources[i]->dtype();
    const size_t elements = pass.largest_inputs.empty() ? largest.steps.at(0).inputs.at(i).size()
                                                        : pass.largest_inputs[i];
    inputs.push_back({dtype, take(elements * size_of(dtype))});
  }
  for (size_t i = 0; i < pass.arrays.size(); ++i) {
    const DType dtype = pass.arrays[i].dtype;
    const size_t elements =
        pass.largest_outputs.empty() ? largest.outputs.at(i).size() : pass.largest_outputs[i];
    outputs.push_back({dtype, take(elements * size_of(dtype))});
  }
  if (pass.reduction && setup.backend == Backend::gpu) {
    partials = take(kernel->batch_size() * pass.reduction->bytes);
  }
}

Work Workspace::work_for(size_t number, const Task& task, size_t step) const {
  Work work{.task = number,
            .first_step = step == 0,
            .last_step = step + 1 == task.steps.size(),
            .items = task.steps[step].items,
            .partial = partials.data(),
            .fault = fault};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Slice& slice = task.steps[step].inputs.at(i);
    ensure(slice.size() * size_of(inputs[i].dtype) <= inputs[i].bytes.size(),
           "a step is larger than the first");
    work.inputs.push_back({slice, {inputs[i].dtype, inputs[i].bytes.data()}});
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Slice& slice = task.outputs_of(step).at(i);
    ensure(slice.size() * size_of(outputs[i].dtype) <= outputs[i].bytes.size(),
           "a task is larger than the first");
    work.outputs.push_back({slice, outputs[i].bytes.data()});
  }
  return work;
}

size_t workspace_bytes(const Job& job, const Pass& pass, size_t threads) {
  Arena counter;
  const Workspace measured(job, pass,
                           {job.backend, threads, job.settings.threads_per_block(), counter});
  return counter.used();
}

size_t streamed_bytes(const Job& /*job*/, const Pass& pass) {
  size_t bytes = 0;
  for (const io::Source* source : std::set(pass.sources.begin(), pass.sources.end())) {
    bytes += source->bytes();
  }
  for (const OutputSpec& array : pass.arrays)
    bytes += array.shape.elements() * size_of(array.dtype);
  return bytes;
}

}  // namespace gpubatch::engine
