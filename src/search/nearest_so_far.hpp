#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "search/scanner.hpp"

namespace gpubatch::search {

/// The best k so far of each query of a tile. The lanes that are at the tile share them, so what
/// one has found spares the others its hits.
class NearestSoFar {
 public:
  /// Gets a query of the tile, a distance and a row's index.
  using Emit = std::function<void(size_t, double, size_t)>;

  NearestSoFar(const Problem& problem, size_t queries);

  /// The first lane's scanner may give the first limits, from the step that it has loaded.
  void begin_with(Scanner& scanner);
  /// Limits stand still during a scan, so scans start short and grow. Each brings about 3k hits.
  /// `rows_done` are those of the caller's last scan.
  size_t next_scan_length(size_t rows_done);
  /// Sets the limits of some queries, for the rows from `first_row` on.
  void give_limits(Range queries, size_t first_row, std::span<double> limits);
  /// `rows` are those of the hits' step.
  void take(std::span<const Hit> hits, Range rows);
  /// Emits what is new since the last call. No lane may come to earlier rows afterwards.
  void emit_gains(const Emit& emit);

  using Neighbour = std::pair<double, size_t>;  ///< its distance and its index
  static size_t bytes_per_query(size_t k) { return (k + 1) * sizeof(Neighbour); }

 private:
  size_t k_;
  size_t step_rows_;
  bool skips_self_;  ///< so one of the rows that bound a query may be the query itself
  bool zero_is_nearest_;

  std::mutex mutex_;
  std::vector<double> first_limits_;
  std::vector<Neighbour> heaps_;  ///< the worst on top
  std::vector<size_t> heap_sizes_;
  size_t first_scan_length_ = 0;
  size_t rows_seen_ = 0;
  size_t scanned_rows_ = 0;  ///< no neighbour's index is as high
  size_t emitted_rows_ = 0;  ///< those with a lower index have been emitted
  bool has_gained_ = false;
};

/// The tiles that a rank's lanes are at.
class OpenTiles {
 public:
  std::shared_ptr<NearestSoFar> join(const Problem& problem, Range queries);
  /// Gives the tile back if no other lane is at it, and closes it.
  std::shared_ptr<NearestSoFar> leave(std::shared_ptr<NearestSoFar> tile, Range queries);

 private:
  std::mutex mutex_;
  std::map<size_t, std::weak_ptr<NearestSoFar>> by_first_query_;
};

}  // namespace gpubatch::search
