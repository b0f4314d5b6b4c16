#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "engine/execute/block_pool.hpp"

namespace gpubatch::engine {

/// The merged partial of `span` tasks from `first`. The span is a power of two that divides
/// `first`; tasks past the last are absent, not zero.
struct Subtree {
  size_t first = 0;
  size_t span = 1;
  BlockPool::Block partial{};
};

/// Merges partials along one binary tree, fixed by the task numbers. They may arrive in any order,
/// from any thread or rank, and the result has the same bits.
class MergeTree {
 public:
  using Merge = std::function<void(std::byte* left, const std::byte* right)>;

  explicit MergeTree(size_t tasks) : tasks_(tasks) {}

  /// Adds a subtree, and merges upward for as long as its sibling is here.
  void insert(Subtree subtree, const Merge& merge);

  /// Empties the tree, in task order. A finished range of n tasks is O(log n) subtrees, and all
  /// the tasks are one.
  std::vector<Subtree> take_all();

  /// In task order. Not while anything is being inserted.
  void for_each(const std::function<void(const Subtree&)>& visitor) const {
    for (const auto& [first, subtree] : waiting_) visitor(subtree);
  }

 private:
  size_t tasks_;
  std::mutex mutex_;
  std::map<size_t, Subtree> waiting_;  ///< by first task
};

}  // namespace gpubatch::engine
