#include "engine/execute/merge_tree.hpp"

#include <utility>

namespace gpubatch::engine {

void MergeTree::insert(Subtree subtree, const Merge& merge) {
  std::unique_lock lock(mutex_);
  for (; subtree.span < tasks_; subtree.span *= 2) {
    const size_t sibling_first = subtree.first ^ subtree.span;
    if (sibling_first >= tasks_) continue;
    const auto found = waiting_.find(sibling_first);
    if (found == waiting_.end() || found->second.span != subtree.span) break;

    Subtree sibling = std::move(waiting_.extract(found).mapped());
    if (sibling.first < subtree.first) std::swap(subtree, sibling);
    lock.unlock();
    merge(subtree.partial.get(), sibling.partial.get());
    lock.lock();
  }
  const size_t first = subtree.first;
  waiting_.emplace(first, std::move(subtree));
}

std::vector<Subtree> MergeTree::take_all() {
  const std::lock_guard lock(mutex_);
  std::vector<Subtree> subtrees;
  for (auto& [first, subtree] : std::exchange(waiting_, {})) subtrees.push_back(std::move(subtree));
  return subtrees;
}

}  // namespace gpubatch::engine
