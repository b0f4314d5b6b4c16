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

  /// By way of float32, which holds all of these numbers.
  template <class Narrow, class Sum>
  requires(sizeof(Narrow) < sizeof(Sum)) void product(const Narrow* a, const Narrow* b, size_t size,
                                                      Sum* result) {
    const size_t count = size * size;
    std::vector<float> wide(3 * count);
    for (size_t i = 0; i < count; ++i) {
      wide[i] = static_cast<float>(value_of(a[i]));
      wide[count + i] = static_cast<float>(value_of(b[i]));
    }
    cpu::product_of_rows({wide.data(), size, size, size}, {&wide[count], size, size, size},
                         {&wide[2 * count], size, size, size});
    for (size_t i = 0; i < count; ++i) result[i] = static_cast<Sum>(wide[2 * count + i]);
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
