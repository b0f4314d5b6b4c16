#include "engine/execute/pipeline.hpp"

#include <cstring>
#include <thread>
#include <utility>

#include "engine/execute/task_queue.hpp"
#include "engine/model/intermediate.hpp"

namespace gpubatch::engine {
namespace {

Piece piece_of(const Slice& slice, size_t offset, size_t bytes, size_t element_bytes) {
  return {slice, {offset / element_bytes, bytes / element_bytes}};
}

}  // namespace

Pipeline::Pipeline(Executor& executor, const Pass& pass, const Budget& budget, Store& store,
                   Partials* partials)
    : executor_(executor),
      pass_(pass),
      store_(store),
      partials_(partials),
      window_(budget.window),
      gpu_tree_(pass.tasks) {
  std::vector<std::byte*> gpu_partials;
  for (Workspace& workspace : executor.equip(pass, budget, gpu_partials)) {
    stations_.push_back({executor.lane(stations_.size()), std::move(workspace),
                         std::vector<Slice>(pass.sources.size())});
  }
  executor.cache().begin_pass(pass);
  if (!gpu_partials.empty()) gpu_blocks_.emplace(std::move(gpu_partials));
}

void Pipeline::run(Range tasks, const std::function<void(size_t)>& report) {
  executor_.cache().admit(pass_, tasks);
  size_t batched = 0;
  while (const size_t count = run_resident({tasks.first + batched, tasks.count - batched})) {
    report(batched += count);
  }

  TaskQueue queue({tasks.first + batched, tasks.count - batched}, window_);
  const auto drive = [&](Station& station) {
    while (const auto task = queue.claim()) {
      std::exception_ptr failure;
      try {
        run_task(station, *task);
      } catch (...) {
        failure = std::current_exception();
      }
      queue.finish(*task, failure);
    }
  };
  std::vector<std::jthread> drivers;
  for (size_t i = 0; i < std::min(stations_.size(), tasks.count - batched); ++i) {
    drivers.emplace_back(drive, std::ref(stations_[i]));
  }
  while (!queue.wait_until_drained(0.1)) report(batched + queue.finished());
  queue.rethrow_failure();
  for (Station& station : stations_) station.workspace.kernel->end_round();
}

/// Runs the first tasks in one launch, as far as their data is resident. Returns how many.
size_t Pipeline::run_resident(Range tasks) {
  Station& station = stations_.front();
  const size_t batch_size = station.workspace.kernel->batch_size();
  if (batch_size == 1) return 0;
  const size_t bytes = partials_->bytes();
  const auto borrow_tiles = [&](Work& work) {
    for (size_t i = 0; i < work.inputs.size(); ++i) {
      const TileCache::Entry* tile = executor_.cache().find(pass_.sources[i], work.inputs[i]);
      if (tile == nullptr || !tile->is_loaded()) return false;
      work.inputs[i].data = tile->data();
    }
    return true;
  };
  std::vector<Work> works;
  while (works.size() < std::min(batch_size, tasks.count)) {
    const size_t number = tasks.first + works.size();
    Work work = station.workspace.work_for(number, pass_.task(number), 0);
    if (!borrow_tiles(work)) break;
    work.partial += works.size() * bytes;
    works.push_back(std::move(work));
  }
  if (works.empty()) return 0;

  const auto on_gpu = station.workspace.partials.first(works.size() * bytes);
  station.lane.fill(on_gpu, 0);
  run_kernel(station, works);
  std::vector<std::byte> on_host(on_gpu.size());
  download(station.lane, on_gpu, on_host.data());
  for (size_t i = 0; i < works.size(); ++i) {
    Subtree leaf{works[i].task, 1, partials_->new_partial()};
    std::memcpy(leaf.partial.get(), &on_host[i * bytes], bytes);
    partials_->add(std::move(leaf), station.lane.threads());
  }
  return works.size();
}

void Pipeline::run_task(Station& station, size_t number) {
  Lane& lane = station.lane;
  const Task task = pass_.task(number);
  // Without a block of its own, the partial is the workspace's, and is downloaded into one.
  BlockPool::Block block;
  std::span<std::byte> partial;
  if (partials_ != nullptr) {
    if (gpu_blocks_) block = gpu_blocks_->take();
    if (executor_.job().backend == Backend::cpu) block = partials_->new_partial();
    partial = {block ? block.get() : station.workspace.partials.data(), partials_->bytes()};
  }

  for (size_t step = 0; step < task.steps.size(); ++step) {
    Work work = station.workspace.work_for(number, task, step);
    const std::vector<TileCache::Entry*> filled = load_step(station, work);
    if (step == 0) lane.fill(partial, 0);
    work.partial = partial.data();
    work.emit = [this](std::span<const io::Match> matches) { store_.append(matches); };
    run_kernel(station, {&work, 1});
    // Only now have the copies to them ended.
    for (TileCache::Entry* tile : filled) tile->set_loaded();
    if (task.writes_after(step)) write_outputs(station, task.outputs_of(step));
  }
  if (partials_ == nullptr) return;

  const gpu::TraceRange trace("merge");
  if (gpu_blocks_) {
    gpu_tree_.insert({number, 1, std::move(block)}, [&](std::byte* left, const std::byte* right) {
      lane.merge(*station.workspace.kernel, left, right);
    });
    return;
  }
  if (!block) {
    block = partials_->new_partial();
    download(lane, partial, block.get());
  }
  partials_->add({number, 1, std::move(block)}, lane.threads());
}

/// Points each input at a resident tile or at the lane's own buffer, and loads what is not there
/// yet. Returns the tiles that it has loaded.
std::vector<TileCache::Entry*> Pipeline::load_step(Station& station, Work& work) {
  std::vector<TileCache::Entry*> filled;
  for (size_t i = 0; i < work.inputs.size(); ++i) {
    Operand& input = work.inputs[i];
    const Slice slice = input;
    std::byte* buffer = station.workspace.inputs[i].bytes.data();
    TileCache::Entry* tile = executor_.cache().find(pass_.sources[i], slice);
    if (tile != nullptr && tile->is_loaded()) {
      input.data = tile->data();
      continue;
    }
    if (tile != nullptr && tile->claim()) {
      input.data = buffer = filled.emplace_back(tile)->data();
    } else if (slice.size() == 0 || std::exchange(station.loaded[i], slice) == slice) {
      continue;
    }
    const size_t element_bytes = size_of(input.dtype);
    station.lane.load({buffer, slice.size() * element_bytes},
                      [&](size_t offset, std::span<std::byte> to) {
                        const gpu::TraceRange trace("read");
                        store_.read(i, piece_of(slice, offset, to.size(), element_bytes), to);
                      });
  }
  return filled;
}

void Pipeline::run_kernel(Station& station, std::span<Work> works) {
  const gpu::TraceRange trace("kernel");
  if (!std::exchange(station.is_armed, true)) {
    static_assert(no_fault == SIZE_MAX);
    station.lane.fill(std::as_writable_bytes(std::span(station.workspace.fault, 1)), 0xff);
  }
  const Lane::Report report = station.lane.run(*station.workspace.kernel, works);
  if (report.fault != no_fault) throw InputError(pass_.explain_fault(report.fault));
  executor_.busy().add(report.busy);
}

void Pipeline::write_outputs(Station& station, const std::vector<Slice>& slices) {
  for (size_t i = 0; i < pass_.arrays.size(); ++i) {
    Intermediate* kept = pass_.arrays[i].intermediate;
    if (kept == nullptr && !executor_.job().settings.wants(pass_.arrays[i].option)) continue;
    const Slice& slice = slices[i];
    const size_t element_bytes = size_of(pass_.arrays[i].dtype);
    const auto result = station.workspace.outputs[i].bytes.first(slice.size() * element_bytes);
    TileCache::Entry* tile = executor_.cache().find(kept, slice);
    if (tile != nullptr && !tile->claim()) tile = nullptr;
    if (tile != nullptr) station.lane.copy(result, tile->data());
    station.lane.unload(result, [&](size_t offset, std::span<const std::byte> from) {
      const gpu::TraceRange trace("write");
      const Piece piece = piece_of(slice, offset, from.size(), element_bytes);
      if (kept != nullptr) kept->write_piece(piece, from.data());
      store_.write(i, piece, from);
    });
    if (tile != nullptr) tile->set_loaded();
  }
}

void Pipeline::download(Lane& lane, std::span<const std::byte> from, std::byte* to) {
  lane.unload(from, [to](size_t offset, std::span<const std::byte> piece) {
    std::memcpy(to + offset, piece.data(), piece.size());
  });
}

void Pipeline::download_partials() {
  for (const Subtree& subtree : gpu_tree_.take_all()) {
    Subtree copy{subtree.first, subtree.span, partials_->new_partial()};
    download(executor_.lane(0), {subtree.partial.get(), partials_->bytes()}, copy.partial.get());
    partials_->add(std::move(copy), threads());
  }
}

}  // namespace gpubatch::engine
