#include "engine/execute/block_pool.hpp"

#include "core/error.hpp"

namespace gpubatch::engine {

BlockPool::Block BlockPool::take() {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) {
    ensure(block_bytes_ > 0, "more partials are alive than were planned");
    free_.reserve(buffers_.size() + 1);  // so that giving back never allocates
    return {buffers_.emplace_back(block_bytes_).data(), {this}};
  }
  std::byte* block = free_.back();
  free_.pop_back();
  return {block, {this}};
}

void BlockPool::GiveBack::operator()(std::byte* block) const noexcept {
  const std::lock_guard lock(pool->mutex_);
  pool->free_.push_back(block);
}

}  // namespace gpubatch::engine
