#include "engine/execute/pinned_ring.hpp"

#include <cstring>

namespace gpubatch::engine {

PinnedRing::PinnedRing(size_t readers, size_t piece_bytes)
    : piece_bytes_(piece_bytes),
      memory_(2 * readers * piece_bytes),
      pieces_moved_(readers),
      readers_(readers) {
  for (size_t i = 0; i < 2 * readers; ++i) slots_.push_back({memory_.data() + i * piece_bytes});
  // Most of the cost of pinning is faulting the pages in, which the readers can share.
  readers_.for_each(slots_.size(),
                    [&](size_t slot, size_t) { std::memset(slots_[slot].data, 0, piece_bytes); });
  pin_.emplace(memory_.data(), slots_.size() * piece_bytes);
}

void PinnedRing::for_each_piece(size_t bytes,
                                const std::function<void(Range, const Slot&)>& transfer) {
  const Split pieces{{0, bytes}, piece_bytes_};
  readers_.for_each(pieces.parts(), [&](size_t piece, size_t reader) {
    const Slot& slot = slots_[2 * reader + pieces_moved_[reader]++ % 2];
    slot.copied.wait();
    transfer(pieces[piece], slot);
  });
}

void PinnedRing::upload(const gpu::Stream& stream, std::span<std::byte> to,
                        const Lane::Producer& producer) {
  for_each_piece(to.size(), [&](Range bytes, const Slot& slot) {
    producer(bytes.first, {slot.data, bytes.count});
    stream.copy(&to[bytes.first], slot.data, bytes.count);
    stream.record(slot.copied);
  });
}

void PinnedRing::download(const gpu::Stream& stream, std::span<const std::byte> from,
                          const Lane::Consumer& consumer) {
  for_each_piece(from.size(), [&](Range bytes, const Slot& slot) {
    stream.copy(slot.data, &from[bytes.first], bytes.count);
    stream.record(slot.copied);
    slot.copied.wait();
    consumer(bytes.first, {slot.data, bytes.count});
  });
}

}  // namespace gpubatch::engine
