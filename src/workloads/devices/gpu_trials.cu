#include "core/host_memory.hpp"
#include "gpu/blas.hpp"
#include "gpu/for_each.cuh"
#include "workloads/devices/trials.hpp"

namespace gpubatch::devices {
namespace {

template <class Predicate>
struct CountIf {
  Predicate predicate;
  unsigned long long* found;
  __device__ void operator()(size_t i) const {
    if (predicate(i)) atomicAdd(found, 1ULL);
  }
};

class GpuMachine {
 public:
  static constexpr size_t known_answers = 64 * mib;
  static constexpr size_t edge = 4096;

  explicit GpuMachine(const Orders& orders)
      : launcher_{&stream_, orders.block_size},
        workspace_bytes_(std::min(orders.memory_bytes / 4, gpu::Blas::usual_workspace_bytes)),
        bytes_(orders.memory_bytes - workspace_bytes_),
        staging_bytes_(std::min(orders.memory_bytes / 4, 64 * mib)),
        buffer_(orders.memory_bytes),
        found_(sizeof(size_t)),
        staging_(staging_bytes_),
        pin_(staging_.data(), staging_bytes_),
        blas_(stream_, buffer_.data() + bytes_, workspace_bytes_) {}

  [[nodiscard]] std::span<std::byte> memory() const { return {buffer_.data(), bytes_}; }
  [[nodiscard]] std::span<std::byte> staging() const { return {staging_.data(), staging_bytes_}; }

  template <class Body>
  void for_each(size_t count, Body body) {
    gpu::for_each(launcher_, count, body);
    stream_.wait();
  }

  template <class Predicate>
  size_t count_if(size_t count, Predicate predicate) {
    size_t found = 0;
    stream_.fill(found_.data(), 0, sizeof(found));
    for_each(count,
             CountIf<Predicate>{predicate, reinterpret_cast<unsigned long long*>(found_.data())});
    stream_.download(&found, found_.data(), sizeof(found));
    return found;
  }

  void copy(std::byte* to, const std::byte* from, size_t bytes) {
    stream_.copy(to, from, bytes);
    stream_.wait();
  }

  template <class Real>
  void product(const Real* a, const Real* b, size_t size, Real* result) {
    gpu::product(blas_.handle(), a, b, size, size, size, false, result);
    stream_.wait();
  }

  template <class Narrow, class Sum>
  requires(sizeof(Narrow) < sizeof(Sum)) void product(const Narrow* a, const Narrow* b, size_t size,
                                                      Sum* result) {
    gpu::product_of_rows(blas_.handle(), dtype_of<Narrow>(), a, size, b, size, size, result, size);
    stream_.wait();
  }

 private:
  gpu::Stream stream_;
  gpu::Launcher launcher_;
  size_t workspace_bytes_;
  size_t bytes_;
  size_t staging_bytes_;
  gpu::DeviceBuffer buffer_;
  gpu::DeviceBuffer found_;
  HostBuffer staging_;
  gpu::Pin pin_;
  gpu::Blas blas_;
};

}  // namespace

void try_gpu(const Orders& orders, Findings& findings) {
  GpuMachine machine(orders);
  Trials(machine, orders, findings).run();
}

}  // namespace gpubatch::devices
