#include "engine/execute/tile_cache.hpp"

#include <utility>

namespace gpubatch::engine {
namespace {

/// What an entry of the map takes, which matters for very small tiles.
constexpr size_t bookkeeping_bytes = 128;
constexpr size_t most_tiles = size_t{1} << 18;

}  // namespace

TileCache::Key TileCache::key_of(size_t input, const Slice& slice) {
  if (slice.stride == slice.columns) return {input, slice.first, slice.size(), 1, 1};
  return {input, slice.first, slice.rows, slice.columns, slice.stride};
}

void TileCache::limit_to(size_t bytes) {
  limit_ = bytes;
  if (bytes_ <= limit_) return;
  for (; bytes_ > limit_; slabs_.pop_back()) bytes_ -= slabs_.back().charged_bytes;
  std::erase_if(tiles_, [&](const auto& entry) { return entry.second.slab_ >= slabs_.size(); });
}

void TileCache::admit(const Pass& pass, Range tasks) {
  std::map<Key, size_t> newcomers;  // with their bytes
  size_t charged = 0;
  const auto make_slab = [&] {
    if (newcomers.empty()) return;
    const size_t bytes = charged - newcomers.size() * bookkeeping_bytes;
    Arena arena(
        slabs_.emplace_back(Slab{Memory(job_.backend, bytes), charged}).memory.bytes().data());
    for (const auto& [key, tile_bytes] : std::exchange(newcomers, {})) {
      Entry& tile = tiles_[key];
      tile.data_ = arena.take<std::byte>(tile_bytes);
      tile.slab_ = slabs_.size() - 1;
    }
    bytes_ += std::exchange(charged, 0);
  };
  const auto fits = [&](size_t input, const Slice& slice) {
    const Key key = key_of(input, slice);
    if (slice.size() == 0 || tiles_.contains(key) || newcomers.contains(key)) return true;
    const size_t bytes = slice.size() * size_of(job_.inputs[input].dtype());
    const size_t charge = round_up(bytes, Arena::alignment) + bookkeeping_bytes;
    if (bytes_ + charged + charge > limit_ || tiles_.size() + newcomers.size() == most_tiles) {
      return false;
    }
    newcomers.emplace(key, bytes);
    charged += charge;
    // Few, since allocating is slow; but several, so that a little can be given up.
    if (charged > limit_ / 8) make_slab();
    return true;
  };

  bool has_room = limit_ > 0 && pass.keeps_inputs && !pass.sources.empty();
  for (size_t number = tasks.first; has_room && number < tasks.end(); ++number) {
    for (const Step& step : pass.task(number).steps) {
      for (size_t i = 0; has_room && i < pass.sources.size(); ++i) {
        has_room = fits(pass.sources[i], step.inputs[i]);
      }
    }
  }
  make_slab();
}

TileCache::Entry* TileCache::find(size_t input, const Slice& slice) {
  const auto found = tiles_.find(key_of(input, slice));
  return found == tiles_.end() ? nullptr : &found->second;
}

}  // namespace gpubatch::engine
