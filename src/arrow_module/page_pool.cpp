// Arrow takes an aligned buffer for every page. The C library does not reuse those well, and its
// heap would grow by hundreds of MiB that no --memory covers.

#include <arrow/memory_pool.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "arrow_module/module.hpp"

namespace gpubatch::io::parquet_module {
namespace {

/// Maps large buffers, and keeps those that are freed for the next page.
class PagePool final : public arrow::MemoryPool {
 public:
  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    if (size < least_mapped_bytes) return heap_.Allocate(size, alignment, out);
    const size_t room = room_for(size);
    const std::lock_guard lock(mutex_);
    if (const auto found = idle_.find(room); found != idle_.end()) {
      *out = idle_.extract(found).mapped();
      return arrow::Status::OK();
    }
    void* data = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return arrow::Status::OutOfMemory("cannot allocate ", size, " bytes");
    *out = static_cast<uint8_t*>(data);
    return arrow::Status::OK();
  }

  arrow::Status Reallocate(int64_t old_size, int64_t size, int64_t alignment,
                           uint8_t** data) override {
    if (std::min(old_size, size) >= least_mapped_bytes && room_for(old_size) == room_for(size))
      return arrow::Status::OK();
    uint8_t* moved = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(size, alignment, &moved));
    std::memcpy(moved, *data, static_cast<size_t>(std::min(old_size, size)));
    Free(std::exchange(*data, moved), old_size, alignment);
    return arrow::Status::OK();
  }

  void Free(uint8_t* data, int64_t size, int64_t alignment) override {
    if (size < least_mapped_bytes) return heap_.Free(data, size, alignment);
    const std::lock_guard lock(mutex_);
    idle_.emplace(room_for(size), data);
  }

  // Nothing reads Arrow's statistics, so these leave out the mapped buffers.
  [[nodiscard]] int64_t bytes_allocated() const override { return heap_.bytes_allocated(); }
  [[nodiscard]] int64_t total_bytes_allocated() const override {
    return heap_.total_bytes_allocated();
  }
  [[nodiscard]] int64_t num_allocations() const override { return heap_.num_allocations(); }
  [[nodiscard]] std::string backend_name() const override { return "pages"; }

 private:
  static constexpr int64_t least_mapped_bytes = 32 << 10;

  /// Few sizes, so that buffers are reused. What is never touched takes no memory.
  static size_t room_for(int64_t size) { return std::bit_ceil(static_cast<size_t>(size)); }

  arrow::MemoryPool& heap_ = *arrow::system_memory_pool();
  std::mutex mutex_;
  std::multimap<size_t, uint8_t*> idle_;  ///< by their room; they last as long as the process
};

}  // namespace

arrow::MemoryPool* page_pool() {
  static PagePool pool;
  return &pool;
}

}  // namespace gpubatch::io::parquet_module
