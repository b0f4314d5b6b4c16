#include <algorithm>
#include <deque>

#include "core/stopwatch.hpp"
#include "engine/execute/lane.hpp"

namespace gpubatch::engine {
namespace {

/// Reads straight into the kernel's buffers, so a step is still in cache when the kernel runs.
class CpuLane final : public Lane {
 public:
  CpuLane(size_t threads, size_t piece_bytes, Stopwatch clock)
      : piece_bytes_(piece_bytes), clock_(clock), threads_(threads) {}

  [[nodiscard]] ThreadPool& threads() override { return threads_; }

  void fill(std::span<std::byte> buffer, unsigned char byte) override {
    for_each_piece(buffer, [byte](size_t, std::span<std::byte> piece) {
      std::ranges::fill(piece, std::byte{byte});
    });
  }

  void copy(std::span<const std::byte> from, std::byte* to) override {
    std::ranges::copy(from, to);
  }

  void load(std::span<std::byte> buffer, const Producer& producer) override {
    for_each_piece(buffer, producer);
  }

  Report run(Kernel& kernel, std::span<Work> works) override {
    for (Work& work : works) work.threads = &threads_;
    const double start = clock_.seconds();
    kernel.run_batch(works);
    return {{start, clock_.seconds()}, *works.front().fault};
  }

  void unload(std::span<const std::byte> buffer, const Consumer& consumer) override {
    for_each_piece(buffer, consumer);
  }

 private:
  template <class Byte, class Function>
  void for_each_piece(std::span<Byte> buffer, const Function& function) {
    if (buffer.empty()) return;
    const size_t share = round_up(ceil_div(buffer.size(), threads_.size()), 256 * kib);
    const Split pieces{{0, buffer.size()}, std::min(piece_bytes_, share)};
    if (pieces.parts() == 1) return function(0, buffer);
    threads_.for_each(pieces.parts(), [&](size_t i, size_t) {
      function(pieces[i].first, buffer.subspan(pieces[i].first, pieces[i].count));
    });
  }

  size_t piece_bytes_;
  Stopwatch clock_;
  ThreadPool threads_;
};

class CpuLanes final : public Lanes {
 public:
  void arrange(const Budget& budget, const std::function<void()>& meanwhile) override {
    lanes_.clear();
    for (size_t lane = 0; lane < budget.lanes; ++lane) {
      lanes_.emplace_back(budget.threads_of_lane(lane), budget.piece_bytes, clock_);
    }
    meanwhile();
  }

  [[nodiscard]] Lane& operator[](size_t number) override { return lanes_.at(number); }

 private:
  Stopwatch clock_;
  std::deque<CpuLane> lanes_;
};

}  // namespace

std::unique_ptr<Lanes> make_cpu_lanes() { return std::make_unique<CpuLanes>(); }

}  // namespace gpubatch::engine
