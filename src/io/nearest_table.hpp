#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "core/file.hpp"
#include "io/match.hpp"
#include "io/output/running_checksum.hpp"

namespace gpubatch::io {

/// The k nearest of the matches that each query has been offered, in a file of 16 bytes for each.
/// Neither their order nor a match that comes twice makes a difference.
class NearestTable {
 public:
  struct Entry {
    double distance = 0;
    std::uint64_t index_after = 0;  ///< one more than the index, so that zeros are a vacant entry
  };

  NearestTable(File file, size_t queries, size_t k);

  /// May be called from many threads. It is quickest with the matches in order.
  void offer(std::span<const Match> matches);
  /// Once every query has its k.
  void for_each_in_order(const MatchVisitor& visitor) const;

  [[nodiscard]] std::vector<Entry> read(Range queries) const;
  void write(size_t first_query, std::span<const Entry> entries) const;
  /// Makes that query and all after it vacant, and frees their disk.
  void clear_from(size_t query) const { file_.truncate(offset_of(query)); }
  /// Of the first `queries`, which must never change again.
  [[nodiscard]] std::uint64_t checksum_of(size_t queries);
  void sync() const { file_.sync(); }

 private:
  [[nodiscard]] size_t offset_of(size_t query) const { return query * k_ * sizeof(Entry); }
  [[nodiscard]] Split blocks_of(Range queries) const;
  void merge(std::span<const Match> in_order);

  File file_;
  size_t queries_;
  size_t k_;
  std::mutex merging_;
  RunningChecksum checksum_;
  size_t summed_queries_ = 0;
};

}  // namespace gpubatch::io
