#pragma once

#include <vector>

#include "core/host_memory.hpp"
#include "engine/execute/lane.hpp"

namespace gpubatch::engine {

/// The reader threads, and the pinned memory through which all data reaches the GPU. Each reader
/// fills one of its two slots while the other is being copied. All lanes share one ring.
class PinnedRing {
 public:
  PinnedRing(size_t readers, size_t piece_bytes);

  /// Returns when the last copy is queued on `stream`.
  void upload(const gpu::Stream& stream, std::span<std::byte> to, const Lane::Producer& producer);
  void download(const gpu::Stream& stream, std::span<const std::byte> from,
                const Lane::Consumer& consumer);

  [[nodiscard]] bool has(size_t readers, size_t piece_bytes) const {
    return readers == readers_.size() && piece_bytes == piece_bytes_;
  }
  [[nodiscard]] ThreadPool& readers() { return readers_; }

 private:
  struct Slot {
    std::byte* data;
    gpu::Event copied{};
  };

  /// Calls `transfer(bytes, slot)` on a reader for each piece of a buffer, with a free slot.
  void for_each_piece(size_t bytes, const std::function<void(Range, const Slot&)>& transfer);

  size_t piece_bytes_;
  HostBuffer memory_;
  std::optional<gpu::Pin> pin_;
  std::vector<Slot> slots_;
  std::vector<size_t> pieces_moved_;  ///< by each reader
  ThreadPool readers_;
};

}  // namespace gpubatch::engine
