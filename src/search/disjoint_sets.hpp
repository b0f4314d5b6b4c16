#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/arithmetic.hpp"

namespace gpubatch::search {

/// Union-find in which each set is named by its lowest member.
template <class Index>
class DisjointSets {
 public:
  explicit DisjointSets(size_t members = 0) : parents_(members), sets_(members) {
    std::iota(parents_.begin(), parents_.end(), Index{0});
  }

  Index find(Index member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  /// False if they were in one set already.
  bool join(Index a, Index b) {
    a = find(a);
    b = find(b);
    if (a == b) return false;
    parents_[std::max(a, b)] = std::min(a, b);
    --sets_;
    return true;
  }

  [[nodiscard]] size_t sets() const { return sets_; }

  /// Each member's set.
  const std::vector<Index>& labels() {
    for (Index& parent : parents_) parent = parents_[parent];  // a parent comes before its child
    return parents_;
  }

  /// The size of the largest set. It counts in the sets' own memory.
  size_t largest() && {
    labels();
    size_t largest = 1;
    for (size_t member = 0; member < parents_.size(); ++member) {
      const size_t set = parents_[member];
      if (set != member) largest = std::max<size_t>(largest, ++parents_[set] - set + 1);
    }
    return largest;
  }

 private:
  std::vector<Index> parents_;
  size_t sets_;
};

}  // namespace gpubatch::search
