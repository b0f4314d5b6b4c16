#pragma once

#include <array>
#include <atomic>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "engine/execute/memory.hpp"
#include "engine/model/job.hpp"
#include "engine/model/pass.hpp"

namespace gpubatch::engine {

/// Slices of sources that stay where kernels run, from pass to pass. It fills once and never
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
    std::atomic<bool> claimed_ = false;
    std::atomic<bool> loaded_ = false;
  };

  explicit TileCache(const Job& job) : job_(job) {}

  /// Before each pass. Gives up the tiles of sources that are gone, and then the newest ones if the
  /// pass needs their room.
  void limit_to(size_t bytes);
  /// After that. Chooses which sources may stay, and gives up written tiles that the pass cuts
  /// otherwise.
  void begin_pass(const Pass& pass);
  /// Makes room for the slices of these tasks, as far as the limit goes. Not while lanes run.
  void admit(const Pass& pass, Range tasks);
  /// Null if the slice has no room here.
  [[nodiscard]] Entry* find(const io::Source* source, const Slice& slice);

  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  using Key = std::pair<const io::Source*, std::array<size_t, 4>>;
  struct Slab {
    Memory memory;
    size_t charged_bytes;
    std::weak_ptr<const void> source;
    std::vector<Key> tiles{};
  };

  static Key key_of(const io::Source* source, const Slice& slice);

  /// What is known of an intermediate.
  struct Use {
    std::weak_ptr<const void> source;
    std::optional<Key> written_as{};  ///< Its first tile, until a pass has read it.
  };

  void drop(const Slab& slab);
  template <class Predicate>
  void drop_if(const Predicate& is_useless);

  const Job& job_;
  size_t limit_ = 0;
  size_t bytes_ = 0;
  std::map<const io::Source*, Use> uses_;
  std::vector<size_t> kept_inputs_;  ///< By their places in the pass.
  std::list<Slab> slabs_;
  std::map<Key, Entry> tiles_;
};

}  // namespace gpubatch::engine
