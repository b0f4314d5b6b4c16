#include <future>

#include "engine/pipeline/lane.hpp"
#include "engine/pipeline/pinned_ring.hpp"

namespace gpubatch::engine {
namespace {

struct SharedByLanes {
  std::optional<PinnedRing> ring;
  gpu::Event epoch{gpu::Event::Timing::on};
};

/// While one lane's stream computes, the readers fill the next lane's buffers. A lane's stream is
/// idle whenever it loads, so a copy never holds a pinned slot behind a kernel.
class GpuLane final : public Lane {
 public:
  GpuLane(const Blueprint& blueprint, size_t device, unsigned block_size,
          std::shared_ptr<SharedByLanes> shared)
      : device_(device),
        shared_(std::move(shared)),
        launcher_{&stream_, block_size},
        memory_(workspace_bytes(blueprint, 1, block_size)),
        arena_(memory_.data()),
        workspace_(blueprint, {Backend::gpu, 1, block_size, arena_}) {
    stream_.fill(memory_.data(), 0, arena_.used());
    Work work = work_for(workspace_, 0, blueprint.workload->task(0), 0);
    work.launcher = launcher_;
    workspace_.kernel->warm_up(work);
    stream_.fill(workspace_.fault, 0xff, sizeof(no_fault));
    stream_.record(shared_->epoch);
    stream_.wait();
  }

  [[nodiscard]] const Workspace& workspace() const override { return workspace_; }
  [[nodiscard]] ThreadPool& threads() override { return shared_->ring->readers(); }

  void load(std::span<std::byte> buffer, const Producer& producer) override {
    shared_->ring->upload(stream_, buffer, producer);
  }

  Outcome run(Work& work) override {
    gpu::use_device(device_);
    work.launcher = launcher_;
    stream_.record(started_);
    workspace_.kernel->run(work);
    stream_.record(ended_);
    Outcome outcome;
    stream_.download(&outcome.fault, work.fault, sizeof(outcome.fault));
    outcome.busy.start = started_.seconds_since(shared_->epoch);
    outcome.busy.end = outcome.busy.start + ended_.seconds_since(started_);
    return outcome;
  }

  void unload(std::span<const std::byte> buffer, const Consumer& consumer) override {
    gpu::use_device(device_);
    std::array<std::byte, 4 * kib> small{};
    if (buffer.size() > small.size()) return shared_->ring->download(stream_, buffer, consumer);
    // Not worth a place in the readers' queue.
    stream_.download(small.data(), buffer.data(), buffer.size());
    consumer(0, {small.data(), buffer.size()});
  }

  void merge(std::byte* left, const std::byte* right) override {
    workspace_.kernel->merge(launcher_, left, right);
    stream_.wait();
  }

 private:
  size_t device_;
  std::shared_ptr<SharedByLanes> shared_;
  gpu::Stream stream_;
  gpu::Launcher launcher_;
  gpu::Event started_{gpu::Event::Timing::on};
  gpu::Event ended_{gpu::Event::Timing::on};
  gpu::DeviceBuffer memory_;
  Arena arena_;
  Workspace workspace_;
};

}  // namespace

Lanes make_gpu_lanes(const Blueprint& blueprint, const Budget& budget, size_t device,
                     unsigned block_size) {
  const auto shared = std::make_shared<SharedByLanes>();
  auto ring_pinned = std::async(std::launch::async, [&] {
    shared->ring.emplace(device, budget.threads, budget.piece_bytes);
  });
  Lanes lanes;
  for (size_t lane = 0; lane < budget.lanes; ++lane) {
    lanes.push_back(std::make_unique<GpuLane>(blueprint, device, block_size, shared));
  }
  ring_pinned.get();
  return lanes;
}

}  // namespace gpubatch::engine
