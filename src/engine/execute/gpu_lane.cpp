#include <array>
#include <deque>
#include <future>

#include "engine/execute/lane.hpp"
#include "engine/execute/pinned_ring.hpp"
#include "gpu/blas.hpp"

namespace gpubatch::engine {
namespace {

struct SharedByLanes {
  unsigned block_size;
  std::unique_ptr<PinnedRing> ring{};
  gpu::Event epoch{gpu::Event::Timing::on};
};

/// While one lane's stream computes, the readers fill the next lane's buffers. A lane's stream is
/// idle whenever it loads, so a copy never holds a pinned slot behind a kernel.
class GpuLane final : public Lane {
 public:
  explicit GpuLane(const SharedByLanes& shared)
      : shared_(shared), launcher_{&stream_, shared.block_size} {}

  void start_clock() const {
    stream_.record(shared_.epoch);
    stream_.wait();
  }

  [[nodiscard]] ThreadPool& threads() override { return shared_.ring->readers(); }

  void fill(std::span<std::byte> buffer, unsigned char byte) override {
    if (!buffer.empty()) stream_.fill(buffer.data(), byte, buffer.size());
  }

  void copy(std::span<const std::byte> from, std::byte* to) override {
    stream_.copy(to, from.data(), from.size());
    stream_.wait();
  }

  void load(std::span<std::byte> buffer, const Producer& producer) override {
    shared_.ring->upload(stream_, buffer, producer);
  }

  Report run(Kernel& kernel, std::span<Work> works) override {
    for (Work& work : works) equip(work);
    stream_.record(started_);
    kernel.run_batch(works);
    gpu::check_launches();
    stream_.record(ended_);
    Report report;
    stream_.download(&report.fault, works.front().fault, sizeof(report.fault));
    report.busy.start = started_.seconds_since(shared_.epoch);
    report.busy.end = report.busy.start + ended_.seconds_since(started_);
    return report;
  }

  void unload(std::span<const std::byte> buffer, const Consumer& consumer) override {
    std::array<std::byte, 4 * kib> small{};
    if (buffer.size() > small.size()) return shared_.ring->download(stream_, buffer, consumer);
    // Not worth a place in the readers' queue.
    stream_.download(small.data(), buffer.data(), buffer.size());
    consumer(0, {small.data(), buffer.size()});
  }

  void warm_up(Kernel& kernel, Work& work) override {
    equip(work);
    kernel.warm_up(work);
    gpu::check_launches();
    stream_.wait();
  }

  void merge(Kernel& kernel, std::byte* left, const std::byte* right) override {
    kernel.merge(launcher_, left, right);
    gpu::check_launches();
    stream_.wait();
  }

 private:
  struct OwnBlas {
    explicit OwnBlas(const gpu::Stream& stream)
        : blas(stream, workspace.data(), gpu::Blas::usual_workspace_bytes) {}

    gpu::DeviceBuffer workspace{gpu::Blas::usual_workspace_bytes};
    gpu::Blas blas;
  };

  void equip(Work& work) {
    work.launcher = launcher_;
    work.cublas = [this] { return (blas_ ? *blas_ : blas_.emplace(stream_)).blas.handle(); };
  }

  const SharedByLanes& shared_;
  gpu::Stream stream_;
  gpu::Launcher launcher_;
  gpu::Event started_{gpu::Event::Timing::on};
  gpu::Event ended_{gpu::Event::Timing::on};
  std::optional<OwnBlas> blas_;
};

class GpuLanes final : public Lanes {
 public:
  explicit GpuLanes(unsigned block_size) : shared_{block_size} {
    lanes_.emplace_back(shared_).start_clock();
  }

  void arrange(const Budget& budget, const std::function<void()>& meanwhile) override {
    std::future<void> ring_pinned;
    if (!shared_.ring || !shared_.ring->has(budget.threads, budget.piece_bytes)) {
      ring_pinned = std::async(std::launch::async, [&] {
        shared_.ring.reset();
        shared_.ring = std::make_unique<PinnedRing>(budget.threads, budget.piece_bytes);
      });
    }
    while (lanes_.size() < budget.lanes) lanes_.emplace_back(shared_);
    meanwhile();
    if (ring_pinned.valid()) ring_pinned.get();
  }

  [[nodiscard]] Lane& operator[](size_t number) override { return lanes_.at(number); }

 private:
  SharedByLanes shared_;
  std::deque<GpuLane> lanes_;
};

}  // namespace

std::unique_ptr<Lanes> make_gpu_lanes(unsigned block_size) {
  return std::make_unique<GpuLanes>(block_size);
}

}  // namespace gpubatch::engine
