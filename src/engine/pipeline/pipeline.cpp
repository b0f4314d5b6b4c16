#include "engine/pipeline/pipeline.hpp"

#include <cstring>
#include <thread>

#include "engine/pipeline/task_queue.hpp"

namespace gpubatch::engine {
namespace {

std::vector<std::byte*> carve_blocks(std::byte* memory, size_t count, size_t block_bytes) {
  Arena arena(memory);
  std::vector<std::byte*> blocks(count);
  for (std::byte*& block : blocks) block = arena.take<std::byte>(block_bytes);
  return blocks;
}

Piece piece_of(const Slice& slice, size_t offset, size_t bytes, size_t element_bytes) {
  return {slice, {offset / element_bytes, bytes / element_bytes}};
}

}  // namespace

Pipeline::Pipeline(const Blueprint& blueprint, const Budget& budget, Lanes lanes, Store& store)
    : blueprint_(blueprint),
      budget_(budget),
      lanes_(std::move(lanes)),
      store_(store),
      gpu_memory_(budget.gpu_partials * round_up(blueprint.plan.partial_bytes, Arena::alignment)),
      gpu_blocks_(
          carve_blocks(gpu_memory_.data(), budget.gpu_partials, blueprint.plan.partial_bytes)),
      host_blocks_(blueprint.plan.partial_bytes),
      gpu_tree_(blueprint.plan.tasks),
      host_tree_(blueprint.plan.tasks) {}

void Pipeline::run(Range tasks, const std::function<void(size_t)>& report) {
  TaskQueue queue(tasks, budget_.window);
  const auto drive = [&](Lane& lane) {
    Step loaded{};
    while (const auto task = queue.claim()) {
      std::exception_ptr failure;
      try {
        run_task(lane, loaded, *task);
      } catch (...) {
        failure = std::current_exception();
      }
      queue.finish(*task, failure);
    }
  };
  std::vector<std::jthread> drivers;
  for (const auto& lane : lanes_) drivers.emplace_back(drive, std::ref(*lane));
  while (!queue.wait_until_drained(0.1)) report(queue.finished());
  queue.rethrow_failure();
}

void Pipeline::run_task(Lane& lane, Step& loaded, size_t number) {
  const Task task = blueprint_.workload->task(number);
  const bool yields_partial = blueprint_.plan.yield == Yield::partial;
  const bool merges_on_gpu = budget_.gpu_partials > 0;
  BlockPool::Block partial;
  if (merges_on_gpu) partial = gpu_blocks_.take();
  if (yields_partial && blueprint_.backend == Backend::cpu) partial = host_blocks_.take();

  for (size_t step = 0; step < task.steps.size(); ++step) {
    load_step(lane, loaded, task.steps[step]);
    const gpu::TraceRange trace("kernel");
    Work work = work_for(lane.workspace(), number, task, step);
    if (partial) work.result = partial.get();
    work.emit = [this](std::span<const io::Match> matches) { store_.append(matches); };
    const Lane::Outcome outcome = lane.run(work);
    if (outcome.fault != no_fault) {
      throw InputError(blueprint_.workload->explain_fault(outcome.fault));
    }
    busy_.add(outcome.busy);
  }

  if (blueprint_.plan.yield == Yield::slice) write_slice(lane, task.output);
  if (!yields_partial) return;
  const gpu::TraceRange trace("merge");
  if (merges_on_gpu) {
    gpu_tree_.insert({number, 1, std::move(partial)},
                     [&](std::byte* left, const std::byte* right) { lane.merge(left, right); });
  } else {
    if (!partial) partial = download(lane, lane.workspace().result.data());
    add_on_host(lane, {number, 1, std::move(partial)});
  }
}

void Pipeline::load_step(Lane& lane, Step& loaded, const Step& step) {
  for (size_t input = 0; input < blueprint_.plan.sources.size(); ++input) {
    const size_t source = blueprint_.plan.sources[input];
    const Slice& slice = step.at(input);
    if (slice.size() == 0 || slice == loaded.at(input)) continue;
    const size_t element_bytes = size_of(blueprint_.inputs[source].dtype());
    const std::span<std::byte> buffer = lane.workspace().inputs.at(input);
    ensure(slice.size() * element_bytes <= buffer.size(), "a step is larger than the first");
    lane.load(buffer.first(slice.size() * element_bytes),
              [&](size_t offset, std::span<std::byte> to) {
                const gpu::TraceRange trace("read");
                store_.read(source, piece_of(slice, offset, to.size(), element_bytes), to);
              });
    loaded.at(input) = slice;
  }
}

void Pipeline::write_slice(Lane& lane, const Slice& slice) {
  const size_t element_bytes = blueprint_.output_element_bytes();
  lane.unload(lane.workspace().result.first(slice.size() * element_bytes),
              [&](size_t offset, std::span<const std::byte> from) {
                const gpu::TraceRange trace("write");
                store_.write(piece_of(slice, offset, from.size(), element_bytes), from);
              });
}

void Pipeline::add_on_host(Lane& lane, Subtree subtree) {
  host_tree_.insert(std::move(subtree), [&](std::byte* left, const std::byte* right) {
    blueprint_.workload->merge(left, right, lane.threads());
  });
}

BlockPool::Block Pipeline::download(Lane& lane, const std::byte* partial) {
  BlockPool::Block copy = host_blocks_.take();
  lane.unload({partial, blueprint_.plan.partial_bytes},
              [&](size_t offset, std::span<const std::byte> from) {
                std::memcpy(copy.get() + offset, from.data(), from.size());
              });
  return copy;
}

void Pipeline::download_partials() {
  for (const Subtree& subtree : gpu_tree_.take_all()) {
    add_partial({subtree.first, subtree.span, download(*lanes_.front(), subtree.partial.get())});
  }
}

}  // namespace gpubatch::engine
