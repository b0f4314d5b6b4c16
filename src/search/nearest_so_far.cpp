#include "search/nearest_so_far.hpp"

#include <algorithm>
#include <utility>

namespace gpubatch::search {

NearestSoFar::NearestSoFar(const Problem& problem, size_t queries)
    : k_(problem.k),
      step_rows_(problem.step_rows),
      skips_self_(problem.skips_self),
      zero_is_nearest_(problem.zero_is_nearest),
      first_limits_(queries, Scan::no_limit),
      heaps_(queries * problem.k),
      heap_sizes_(queries) {}

void NearestSoFar::begin_with(Scanner& scanner) {
  const std::lock_guard lock(mutex_);
  if (first_scan_length_ == 0)
    first_scan_length_ =
        std::max(k_, scanner.bound_nearest(skips_self_ ? k_ + 1 : k_, first_limits_));
}

size_t NearestSoFar::next_scan_length(size_t rows_done) {
  const std::lock_guard lock(mutex_);
  rows_seen_ += rows_done;
  return std::min(std::max(first_scan_length_, 3 * rows_seen_), step_rows_);
}

void NearestSoFar::give_limits(Range queries, size_t first_row, std::span<double> limits) {
  const std::lock_guard lock(mutex_);
  for (size_t query = queries.first; query < queries.end(); ++query) {
    const auto [distance, index] = heaps_[query * k_];
    if (heap_sizes_[query] < k_) {
      limits[query] = first_limits_[query];
    } else if (index >= first_row) {  // Another lane is ahead, and ties go to the lower index.
      limits[query] = distance;
    } else {
      const bool is_unbeatable = zero_is_nearest_ && distance == 0;
      limits[query] = is_unbeatable ? Scan::closed : std::nextafter(distance, Scan::closed);
    }
  }
}

void NearestSoFar::take(std::span<const Hit> hits, Range rows) {
  const std::lock_guard lock(mutex_);
  has_gained_ = has_gained_ || !hits.empty();
  scanned_rows_ = std::max(scanned_rows_, rows.end());
  for (const Hit& hit : hits) {
    const Neighbour entry{hit.distance, rows.first + hit.row};
    Neighbour* heap = &heaps_[hit.query * k_];
    size_t& size = heap_sizes_[hit.query];
    if (size == k_ && entry > heap[0]) continue;
    if (size == k_) std::pop_heap(heap, heap + size--);
    heap[size++] = entry;
    std::push_heap(heap, heap + size);
  }
}

void NearestSoFar::emit_gains(const Emit& emit) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(has_gained_, false)) return;
  for (size_t query = 0; query < heap_sizes_.size(); ++query) {
    const std::span heap(&heaps_[query * k_], heap_sizes_[query]);
    std::ranges::sort(heap);
    for (const auto& [distance, index] : heap) {
      if (index >= emitted_rows_) emit(query, distance, index);
    }
    std::ranges::reverse(heap);  // which is a heap again
  }
  emitted_rows_ = scanned_rows_;
}

std::shared_ptr<NearestSoFar> OpenTiles::join(const Problem& problem, Range queries) {
  const std::lock_guard lock(mutex_);
  std::weak_ptr<NearestSoFar>& open = by_first_query_[queries.first];
  auto tile = open.lock();
  if (!tile) open = tile = std::make_shared<NearestSoFar>(problem, queries.count);
  return tile;
}

std::shared_ptr<NearestSoFar> OpenTiles::leave(std::shared_ptr<NearestSoFar> tile, Range queries) {
  const std::lock_guard lock(mutex_);
  // Lanes come and go under the lock, so the count is exact.
  if (tile.use_count() > 1) return tile = nullptr;
  by_first_query_.erase(queries.first);
  return tile;
}

}  // namespace gpubatch::search
