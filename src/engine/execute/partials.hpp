#pragma once

#include "engine/execute/merge_tree.hpp"
#include "engine/model/pass.hpp"

namespace gpubatch::engine {

/// The partials of a pass that a rank holds in host memory, merged as far as they can be.
class Partials {
 public:
  Partials(Reduction reduction, size_t tasks)
      : reduction_(std::move(reduction)), blocks_(reduction_.bytes), tree_(tasks) {}

  [[nodiscard]] size_t bytes() const { return reduction_.bytes; }
  [[nodiscard]] BlockPool::Block new_partial() { return blocks_.take(); }
  [[nodiscard]] MergeTree& tree() { return tree_; }

  void add(Subtree subtree, ThreadPool& threads) {
    tree_.insert(std::move(subtree), [&](std::byte* left, const std::byte* right) {
      reduction_.merge(left, right, threads);
    });
  }

 private:
  Reduction reduction_;
  BlockPool blocks_;
  MergeTree tree_;
};

}  // namespace gpubatch::engine
