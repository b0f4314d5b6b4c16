#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "core/host_memory.hpp"

namespace gpubatch::engine {

/// Recycles equal blocks of memory for partials, since fresh pages and cudaMalloc are both slow.
class BlockPool {
 public:
  struct GiveBack {
    BlockPool* pool;
    void operator()(std::byte* block) const noexcept;
  };
  using Block = std::unique_ptr<std::byte, GiveBack>;

  /// Host memory, allocated as it is needed.
  explicit BlockPool(size_t block_bytes) : block_bytes_(block_bytes) {}
  /// These blocks and no more.
  explicit BlockPool(std::vector<std::byte*> blocks) : free_(std::move(blocks)) {}

  Block take();
  [[nodiscard]] size_t block_bytes() const { return block_bytes_; }

 private:
  size_t block_bytes_ = 0;
  std::mutex mutex_;
  std::deque<HostBuffer> buffers_;
  std::vector<std::byte*> free_;
};

}  // namespace gpubatch::engine
