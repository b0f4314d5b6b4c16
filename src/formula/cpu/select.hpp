#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "core/simd.hpp"
#include "formula/cell_keys.hpp"

// Exact quantiles of cells whose keys are at hand. Nothing here branches on a single key.
namespace gpubatch::formula {

/// Short cells are sorted so many at a time, one in each lane of the vector unit.
inline constexpr size_t sorted_together = 16;
inline constexpr size_t longest_sorted = 1024;

/// Sorts each column of `rows` × `sorted_together` keys, by Batcher's merge exchange.
template <class Key>
void sort_columns(Key* keys, size_t rows) {
  const size_t top = std::bit_ceil(rows) / 2;
  const auto exchange = [keys](size_t first, size_t second) {
    Key* __restrict low = keys + first * sorted_together;
    Key* __restrict high = keys + second * sorted_together;
#pragma omp simd
    for (size_t lane = 0; lane < sorted_together; ++lane) {
      const Key a = low[lane];
      const Key b = high[lane];
      low[lane] = a < b ? a : b;
      high[lane] = a < b ? b : a;
    }
  };
  for (size_t bit = top; bit > 0; bit /= 2) {
    for (size_t span = 2 * top; span > bit; span /= 2) {
      // Rows that have `bit` clear come first, and then those that have it set.
      const size_t wanted = span == 2 * top ? 0 : bit;
      const size_t distance = span == 2 * top ? bit : span - bit;
      for (size_t row = wanted; row + distance < rows; row = (((row | bit) + 1) & ~bit) | wanted) {
        exchange(row, row + distance);
      }
    }
  }
}

/// Moves the keys that are at most `bound` to the front, and gives where the others start.
template <class Key>
size_t partition_keys(Key* keys, Range part, Key bound) {
  size_t front = part.first;
  for (size_t i = part.first; i < part.end(); ++i) {
    const Key key = keys[i];
    keys[i] = keys[front];
    keys[front] = key;
    front += key <= bound ? 1 : 0;
  }
  return front;
}

/// Puts the keys of some sorted ranks within `part` where sorting would.
template <class Key>
void place_ranks(Key* keys, Range part, std::span<const size_t> ranks, int patience = 64) {
  if (ranks.empty()) return;
  if (part.count <= 12 || patience == 0) return std::sort(keys + part.first, keys + part.end());
  // The pivot is a little past the ranks, so that most of the keys are dropped at once.
  std::array<Key, 31> sample;
  const size_t samples = part.count > 1024 ? sample.size() : 3;
  for (size_t i = 0; i < samples; ++i)
    sample[i] = keys[part.first + (2 * i + 1) * part.count / (2 * samples)];
  std::sort(sample.data(), sample.data() + samples);
  const size_t aim = (ranks[ranks.size() / 2] - part.first) * samples / part.count;
  const Key pivot = sample[samples == 3 ? 1 : aim < samples / 2 ? aim + 2 : aim - 2];

  size_t rest = partition_keys(keys, part, pivot);
  size_t front = rest;
  // If the pivot is the greatest, the keys that equal it are done.
  if (rest == part.end())
    front = pivot == 0 ? part.first : partition_keys<Key>(keys, part, pivot - 1);
  place_ranks(keys, {part.first, front - part.first},
              {ranks.begin(), std::ranges::lower_bound(ranks, front)}, patience - 1);
  place_ranks(keys, {rest, part.end() - rest}, {std::ranges::lower_bound(ranks, rest), ranks.end()},
              patience - 1);
}

/// Finds the quantiles of a range of cells. See EvenCells.
template <class Cells>
void select_on_cpu(const Cells& all, Range range, std::span<const Quantile> quantiles) {
  using Key = typename Cells::Key;
  // Gaps sort first, so the values are the `count` keys before `end`.
  const auto deliver = [&](size_t cell, const Key* end, size_t stride, Word count, bool has_gaps) {
    const auto key_at = [&](Word rank) {
      return count == 0 ? 0 : *(end - (count - rank) * stride);
    };
    for (size_t i = 0; i < quantiles.size(); ++i) {
      const Quantile& quantile = quantiles[i];
      const Word rank = quantile.lower_rank(std::max<Word>(count, 1));
      all.deliver(cell, i,
                  quantile.between(key_at(rank), key_at(std::min(rank + 1, count - 1)), count),
                  has_gaps);
    }
  };
  std::vector<Key> columns;
  std::vector<size_t> ranks;
  const auto select_alone = [&](size_t cell, CellKeys<Key> own) {
    const auto gaps = static_cast<size_t>(std::count(own.keys, own.keys + own.length, Key{0}));
    const Word count = own.length - gaps;
    ranks.clear();
    for (const Quantile& quantile : quantiles.first(count == 0 ? 0 : quantiles.size()))
      ranks.insert(ranks.end(),
                   {gaps + quantile.lower_rank(count), gaps + quantile.upper_rank(count)});
    std::ranges::sort(ranks);
    place_ranks<Key>(own.keys, {0, own.length}, ranks);
    deliver(cell, own.keys + own.length, 1, count, gaps > 0);
  };

  const Split batches{range, sorted_together};
  for (size_t number = 0; number < batches.parts(); ++number) {
    const Range batch = batches[number];
    std::array<CellKeys<Key>, sorted_together> cells{};
    for (size_t lane = 0; lane < batch.count; ++lane) cells[lane] = all[batch.first + lane];
    const size_t rows = std::ranges::max(cells, {}, &CellKeys<Key>::length).length;
    if (rows > longest_sorted) {
      for (size_t lane = 0; lane < batch.count; ++lane)
        select_alone(batch.first + lane, cells[lane]);
      continue;
    }
    columns.assign((rows + 1) * sorted_together, 0);
    for (size_t lane = 0; lane < batch.count; ++lane) {
      const auto [keys, length] = cells[lane];
      for (size_t i = 0; i < length; ++i) columns[i * sorted_together + lane] = keys[i];
    }
    vectorised([&] { sort_columns(columns.data(), rows); });
    for (size_t lane = 0; lane < batch.count; ++lane) {
      const Key* column = columns.data() + lane;
      size_t count = rows;
      while (count > 0 && column[(rows - count) * sorted_together] == 0) --count;
      deliver(batch.first + lane, column + rows * sorted_together, sorted_together, count,
              count < cells[lane].length);
    }
  }
}

}  // namespace gpubatch::formula
