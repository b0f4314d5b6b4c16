#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace gpubatch::io {

/// One entry of a list result. Lists are ordered by query, then distance, then index.
struct Match {
  std::uint64_t query = 0;
  double distance = 0;
  std::uint64_t index = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 in the generated comparisons.
  auto operator<=>(const Match&) const = default;
};

using MatchVisitor = std::function<void(const Match&)>;
/// Takes a block of a list, and the place of its first match. It is called from many threads.
using BlockVisitor = std::function<void(size_t first, std::span<const Match>)>;

/// Gathers matches that come in order into blocks.
class MatchBlocks {
 public:
  static constexpr size_t length = 2048;

  MatchBlocks(size_t first, const BlockVisitor& visitor) : first_(first), visitor_(visitor) {}

  void add(const Match& match) {
    block_.push_back(match);
    if (block_.size() == length) flush();
  }

  void flush() {
    if (!block_.empty()) visitor_(first_, block_);
    first_ += block_.size();
    block_.clear();
  }

 private:
  size_t first_;
  const BlockVisitor& visitor_;
  std::vector<Match> block_;
};

}  // namespace gpubatch::io
