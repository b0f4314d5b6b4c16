#include "io/read/chunk_cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/host_memory.hpp"

namespace gpubatch::io {
namespace {

/// Small inputs are read again and again, so chunks that are done with may stay up to here.
constexpr size_t most_finished_bytes = 64 * mib;
/// What an entry takes beside its bytes, which matters for tiny chunks.
constexpr size_t entry_bytes = 256;

/// Each thread may be at the end of one band of chunks and the start of the next.
size_t open_bytes(const ChunkSizes& sizes, size_t threads) {
  return static_cast<size_t>(
      std::min<Uint128>(Uint128{2 * threads + 2} * sizes.band_bytes, SIZE_MAX / 4));
}

}  // namespace

std::span<std::byte> Buffer::hold(size_t bytes) {
  if (bytes > room_) {
    data_.reset();
    room_ = 0;
    // Mapped, since what is freed on the heap stays with the thread that took it.
    if (bytes >= 64 * kib) {
      const auto owner = std::make_shared<HostBuffer>(bytes);
      data_ = {owner, owner->data()};
    } else {
      const auto owner = std::make_shared<std::vector<std::byte>>(bytes);
      data_ = {owner, owner->data()};
    }
    room_ = bytes;
  }
  return {data_.get(), bytes};
}

size_t ChunkCache::useful_bytes(const ChunkSizes& sizes, size_t threads) {
  return std::max(open_bytes(sizes, threads), usual_bytes) + threads * least_bytes(sizes);
}

void ChunkCache::limit_to(size_t bytes, size_t threads) {
  const Lock lock(mutex_);
  if (bytes < limit_) {
    while (!finished_.empty()) forget(*finished_.front());
    while (!unfinished_.empty()) forget(*unfinished_.front());
    benches_ -= std::exchange(idle_benches_, {}).size();
  }
  limit_ = bytes;
  threads_ = threads;
}

void ChunkCache::use_each(const Chunks& chunks, std::span<const size_t> numbers, const Use& use) {
  // Few at a time, since they cannot make way while they are in use.
  const Split windows{{0, numbers.size()}, 64};
  std::vector<size_t> wanted;
  std::vector<size_t> awaited;
  Lock lock(mutex_);
  const auto decode_and_use = [&](size_t number) {
    Entry* const entry = decode(lock, chunks, number, false);
    use_pinned(lock, {&entry, 1}, use);
  };
  for (size_t i = 0; i < windows.parts(); ++i) {
    wanted.assign(&numbers[windows[i].first], numbers.data() + windows[i].end());
    use_ready(lock, chunks, wanted, use);
    for (const size_t number : wanted) {
      const auto found = entries_.find({chunks.id, number});
      if (found == entries_.end()) {
        decode_and_use(number);
      } else if (Entry* const entry = &found->second; entry->is_ready) {
        ++entry->pins;
        use_pinned(lock, {&entry, 1}, use);
      } else {
        awaited.push_back(number);
      }
    }
  }
  // Other threads are decoding these. Meanwhile this one prepares what comes next.
  for (const size_t number : awaited) {
    for (wanted = {number}; use_ready(lock, chunks, wanted, use), !wanted.empty();) {
      if (!entries_.contains({chunks.id, number})) {
        decode_and_use(number);
        break;
      }
      if (!decode_ahead(lock, chunks, numbers.back())) changed_.wait(lock);
    }
  }
}

void ChunkCache::use_ready(Lock& lock, const Chunks& chunks, std::vector<size_t>& numbers,
                           const Use& use) {
  std::vector<Entry*> ready;
  std::erase_if(numbers, [&](size_t number) {
    const auto found = entries_.find({chunks.id, number});
    if (found == entries_.end() || !found->second.is_ready) return false;
    ++ready.emplace_back(&found->second)->pins;
    return true;
  });
  if (!ready.empty()) use_pinned(lock, ready, use);
}

void ChunkCache::use_pinned(Lock& lock, std::span<Entry* const> entries, const Use& use) {
  std::vector<size_t> done(entries.size());
  std::exception_ptr failure;
  lock.unlock();
  try {
    Buffer read_back;
    for (size_t i = 0; i < entries.size(); ++i) {
      const Entry& entry = *entries[i];
      done[i] = use(entry.key.second, [&](Range bytes) -> const std::byte* {
        if (entry.memory.data() != nullptr) return entry.memory.data() + bytes.first;
        scratch_->read(*entry.spilled_at + bytes.first, read_back.hold(bytes.count));
        return read_back.data();
      });
    }
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  for (size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = *entries[i];
    entry.unread -= std::min(entry.unread, done[i]);
    enqueue(entry);
    if (--entry.pins == 0 && entry.unread == 0 && entry.queue == &spilled_) forget(entry);
  }
  if (short_of_room_ > 0) changed_.notify_all();
  if (failure) std::rethrow_exception(failure);
}

ChunkCache::Entry* ChunkCache::decode(Lock& lock, const Chunks& chunks, size_t number, bool ahead) {
  const auto has_bench = [&] {
    return !idle_benches_.empty() || benches_ == 0 ||
           (benches_ + 1) * least_bytes(chunks.sizes) <= limit_ / 4 * 3;
  };
  if (ahead && !has_bench()) return nullptr;
  const Key key{chunks.id, number};
  const size_t bytes = chunks.bytes_of(number);
  Entry& entry = entries_[key] = {.key = key, .bytes = bytes, .unread = bytes, .pins = 1};
  changed_.wait(lock, has_bench);
  DecodeBuffers buffers;
  if (idle_benches_.empty()) {
    ++benches_;
  } else {
    buffers = std::move(idle_benches_.back());
    idle_benches_.pop_back();
  }

  std::exception_ptr failure;
  try {
    if (make_room(lock, chunks, entry, ahead)) {
      lock.unlock();
      chunks.decode(number, entry.memory.hold(bytes), buffers);
      ++decoded_;
      lock.lock();
      entry.is_ready = true;
    }
  } catch (...) {
    failure = std::current_exception();
    if (!lock) lock.lock();
  }
  idle_benches_.push_back(std::move(buffers));
  if (ahead && !failure && !entry.is_ready) {
    forget(entry);  // The lock was held throughout, so nobody has seen it.
    return nullptr;
  }
  changed_.notify_all();
  if (entry.is_ready) return &entry;
  forget(entry);
  std::rethrow_exception(failure);
}

bool ChunkCache::decode_ahead(Lock& lock, const Chunks& chunks, size_t after) {
  const size_t end = std::min(after + 1 + 2 * threads_, chunks.count());
  for (size_t number = after + 1; number < end && !reading_ahead_fails_; ++number) {
    if (entries_.contains({chunks.id, number})) continue;
    try {
      Entry* entry = decode(lock, chunks, number, true);
      if (entry == nullptr) return false;
      --entry->pins;
      enqueue(*entry);
    } catch (const Error&) {
      reading_ahead_fails_ = true;  // Whoever needs that chunk will meet the fault.
    }
    return true;
  }
  return false;
}

bool ChunkCache::make_room(Lock& lock, const Chunks& chunks, Entry& entry, bool ahead) {
  const size_t open = open_bytes(chunks.sizes, threads_);
  const size_t room = std::min(limit_ - std::min(limit_, benches_ * chunks.sizes.work_bytes),
                               useful_bytes(chunks.sizes, threads_));
  const auto oldest = [](const Queue& queue) -> Entry* {
    const auto found = std::ranges::find(queue, 0, &Entry::pins);
    return found == queue.end() ? nullptr : *found;
  };
  Buffer memory;
  const auto is_over = [&](size_t limit) {
    return held_ > 0 && held_ + entry.bytes + entry_bytes > limit;
  };
  const auto recycle = [&](Entry& victim) {
    Buffer freed = take_memory(victim);
    if (freed.room() >= entry.bytes && freed.room() <= entry.bytes + entry.bytes / 4)
      memory = std::move(freed);
  };
  while (is_over(std::min(room, most_finished_bytes))) {
    Entry* victim = oldest(finished_);
    // Beyond that limit the others stay, for their memory is mapped already.
    if (!is_over(room) && (victim == nullptr || memory.room() > 0)) break;
    if (victim == nullptr && ahead) return false;
    if (victim == nullptr) victim = oldest(unfinished_);
    if (victim == nullptr) {
      ++short_of_room_;
      changed_.wait(lock);
      --short_of_room_;
      continue;
    }
    // With room for every open band, the oldest is one that another rank or nobody wants.
    const bool is_wanted = victim->unread > 0 && open > room;
    if (is_wanted && !victim->spilled_at) {
      spill(lock, *victim, open);
    } else {
      recycle(*victim);
      is_wanted ? enqueue(*victim) : forget(*victim);
    }
  }
  entry.charge = std::max(memory.room(), entry.bytes) + entry_bytes;
  entry.memory = std::move(memory);
  held_ += entry.charge;
  return true;
}

void ChunkCache::spill(Lock& lock, Entry& entry, size_t most_bytes) {
  while (spilled_bytes_ > most_bytes && !spilled_.empty() && spilled_.front()->pins == 0) {
    forget(*spilled_.front());
  }
  if (!scratch_) scratch_ = File::scratch(spill_folder_());
  size_t offset = scratch_end_;
  if (const auto gap = scratch_gaps_.find(entry.bytes); gap != scratch_gaps_.end()) {
    offset = scratch_gaps_.extract(gap).mapped();
  } else {
    scratch_end_ += entry.bytes;
  }
  ++entry.pins;
  lock.unlock();
  std::string complaint;
  try {
    scratch_->write(offset, {entry.memory.data(), entry.bytes});
  } catch (const Error& error) {
    complaint = error.what();
  }
  lock.lock();
  --entry.pins;
  changed_.notify_all();
  if (!complaint.empty()) {
    throw Error(fmt::format(
        "{}; it holds the chunks that memory has no room for, so raise --memory or set --spill-dir",
        complaint));
  }
  entry.spilled_at = offset;
  spilled_bytes_ += entry.bytes;
}

void ChunkCache::enqueue(Entry& entry) {
  Queue& queue = entry.memory.data() == nullptr ? spilled_
                 : entry.unread == 0            ? finished_
                                                : unfinished_;
  if (entry.queue == nullptr) {
    entry.place = queue.insert(queue.end(), &entry);
  } else {
    queue.splice(queue.end(), *entry.queue, entry.place);
  }
  entry.queue = &queue;
}

Buffer ChunkCache::take_memory(Entry& entry) {
  held_ -= std::exchange(entry.charge, 0);
  return std::exchange(entry.memory, {});
}

void ChunkCache::forget(Entry& entry) {
  take_memory(entry);
  if (entry.queue != nullptr) entry.queue->erase(entry.place);
  if (entry.spilled_at) {
    scratch_gaps_.emplace(entry.bytes, *entry.spilled_at);
    spilled_bytes_ -= entry.bytes;
  }
  entries_.erase(Key(entry.key));
}

}  // namespace gpubatch::io
