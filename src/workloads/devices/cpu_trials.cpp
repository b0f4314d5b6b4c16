#include <atomic>
#include <cstring>

#include "core/host_memory.hpp"
#include "core/thread_pool.hpp"
#include "cpu/blas.hpp"
#include "workloads/devices/trials.hpp"

namespace gpubatch::devices {
namespace {

class CpuMachine {
 public:
  static constexpr size_t known_answers = 64 * kib;
  static constexpr size_t edge = 256;

  explicit CpuMachine(const Orders& orders)
      : bytes_(orders.memory_bytes), buffer_(bytes_), threads_(orders.threads) {}

  [[nodiscard]] std::span<std::byte> memory() const {
    return {buffer_.data(), bytes_ - bytes_ / 4};
  }
  [[nodiscard]] std::span<std::byte> staging() const { return {&*memory().end(), bytes_ / 4}; }

  template <class Body>
  void for_each(size_t count, Body body) {
    in_parts(count, [&](Range part) {
      for (size_t i = part.first; i < part.end(); ++i) body(i);
    });
  }

  template <class Predicate>
  size_t count_if(size_t count, Predicate predicate) {
    std::atomic<size_t> found = 0;
    for_each(count, [&](size_t i) {
      if (predicate(i)) ++found;
    });
    return found;
  }

  void copy(std::byte* to, const std::byte* from, size_t bytes) {
    in_parts(bytes,
             [&](Range part) { std::memcpy(to + part.first, from + part.first, part.count); });
  }

  template <class Real>
  void product(const Real* a, const Real* b, size_t size, Real* result) {
    in_parts(size, [&](Range rows) {
      cpu::product<Real>({a + rows.first * size, rows.count, size, size}, {b, size, size, size},
                         cpu::Update::replace,
                         {result + rows.first * size, rows.count, size, size});
    });
  }

 private:
  template <class Body>
  void in_parts(size_t count, const Body& body) {
    const Split parts{{0, count}, ceil_div(count, threads_.size())};
    threads_.for_each(parts.parts(), [&](size_t part, size_t) { body(parts[part]); });
  }

  size_t bytes_;
  HostBuffer buffer_;
  ThreadPool threads_;
};

}  // namespace

void try_cpu(const Orders& orders, Findings& findings) {
  CpuMachine machine(orders);
  Trials(machine, orders, findings).run();
}

}  // namespace gpubatch::devices
