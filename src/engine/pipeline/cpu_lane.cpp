#include <algorithm>

#include "core/host_memory.hpp"
#include "core/stopwatch.hpp"
#include "engine/pipeline/lane.hpp"

namespace gpubatch::engine {
namespace {

/// Reads straight into the kernel's buffers, so a step is still in cache when the kernel runs.
class CpuLane final : public Lane {
 public:
  CpuLane(const Blueprint& blueprint, size_t threads, size_t piece_bytes, Stopwatch clock)
      : workload_(*blueprint.workload),
        piece_bytes_(piece_bytes),
        clock_(clock),
        threads_(threads),
        memory_(workspace_bytes(blueprint, threads, 0)),
        arena_(memory_.data()),
        workspace_(blueprint, {Backend::cpu, threads, 0, arena_}) {}

  [[nodiscard]] const Workspace& workspace() const override { return workspace_; }
  [[nodiscard]] ThreadPool& threads() override { return threads_; }

  void load(std::span<std::byte> buffer, const Producer& producer) override {
    for_each_piece(buffer, producer);
  }

  Outcome run(Work& work) override {
    work.threads = &threads_;
    *work.fault = no_fault;
    const double start = clock_.seconds();
    workspace_.kernel->run(work);
    return {{start, clock_.seconds()}, *work.fault};
  }

  void unload(std::span<const std::byte> buffer, const Consumer& consumer) override {
    for_each_piece(buffer, consumer);
  }

  void merge(std::byte* left, const std::byte* right) override {
    workload_.merge(left, right, threads_);
  }

 private:
  template <class Byte, class Function>
  void for_each_piece(std::span<Byte> buffer, const Function& function) {
    const size_t share = round_up(ceil_div(buffer.size(), threads_.size()), 256 * kib);
    const Split pieces{{0, buffer.size()}, std::min(piece_bytes_, share)};
    threads_.for_each(pieces.parts(), [&](size_t i, size_t) {
      function(pieces[i].first, buffer.subspan(pieces[i].first, pieces[i].count));
    });
  }

  const Workload& workload_;
  size_t piece_bytes_;
  Stopwatch clock_;
  ThreadPool threads_;
  HostBuffer memory_;
  Arena arena_;
  Workspace workspace_;
};

}  // namespace

Lanes make_cpu_lanes(const Blueprint& blueprint, const Budget& budget) {
  const Stopwatch clock;
  Lanes lanes;
  for (size_t lane = 0; lane < budget.lanes; ++lane) {
    lanes.push_back(std::make_unique<CpuLane>(blueprint, budget.threads_of_lane(lane),
                                              budget.piece_bytes, clock));
  }
  return lanes;
}

}  // namespace gpubatch::engine
