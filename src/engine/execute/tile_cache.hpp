#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>

#include "engine/execute/memory.hpp"
#include "engine/model/job.hpp"
#include "engine/model/pass.hpp"

namespace gpubatch::engine {

/// Slices of the inputs that stay where kernels run, from pass to pass. It fills once and never
/// evicts: a scan that comes round again would find that it had just lost what it needs next.
class TileCache {
 public:
  class Entry {
   public:
    [[nodiscard]] std::byte* data() const { return data_; }
    [[nodiscard]] bool is_loaded() const { return loaded_; }
    /// True for the one caller that is to load it.
    bool claim() { return !claimed_.exchange(true); }
    void set_loaded() { loaded_ = true; }

   private:
    friend TileCache;
    std::byte* data_ = nullptr;
    size_t slab_ = 0;
    std::atomic<bool> claimed_ = false;
    std::atomic<bool> loaded_ = false;
  };

  explicit TileCache(const Job& job) : job_(job) {}

  /// Gives up the newest tiles, if a pass needs their room.
  void limit_to(size_t bytes);
  /// Makes room for the slices of these tasks, as far as the limit goes. Not while lanes run.
  void admit(const Pass& pass, Range tasks);
  /// Null if the slice has no room here.
  [[nodiscard]] Entry* find(size_t input, const Slice& slice);

  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  using Key = std::array<size_t, 5>;
  struct Slab {
    Memory memory;
    size_t charged_bytes;
  };

  static Key key_of(size_t input, const Slice& slice);

  const Job& job_;
  size_t limit_ = 0;
  size_t bytes_ = 0;
  std::deque<Slab> slabs_;
  std::map<Key, Entry> tiles_;
};

}  // namespace gpubatch::engine
