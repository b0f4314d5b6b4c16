#include "engine/execute/merge_tree.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <random>

namespace gpubatch::engine {
namespace {

/// Partials are text, and a merge puts brackets round two, so the result spells out the tree.
class Brackets : public ::testing::Test {
 protected:
  static char* text(std::byte* partial) { return reinterpret_cast<char*>(partial); }

  static void merge(std::byte* left, const std::byte* right) {
    const std::string both =
        '(' + std::string(text(left)) + ' ' + reinterpret_cast<const char*>(right) + ')';
    std::memcpy(left, both.c_str(), both.size() + 1);
  }

  void add_leaf(MergeTree& tree, size_t task) {
    Subtree leaf{task, 1, pool.take()};
    const std::string name = std::to_string(task);
    std::memcpy(leaf.partial.get(), name.c_str(), name.size() + 1);
    tree.insert(std::move(leaf), merge);
  }

  BlockPool pool{4096};
};

TEST_F(Brackets, AnyOrderAndAnySplitOverRanksGivesOneTree) {
  std::mt19937 random(1);
  std::vector<size_t> order(11);
  std::iota(order.begin(), order.end(), 0);
  for (int trial = 0; trial < 200; ++trial) {
    std::shuffle(order.begin(), order.end(), random);
    MergeTree root(order.size());
    MergeTree other(order.size());
    for (const size_t task : order) add_leaf(random() % 2 == 0 ? root : other, task);
    for (Subtree& subtree : other.take_all()) root.insert(std::move(subtree), merge);
    const auto result = root.take_all();
    ASSERT_EQ(result.size(), 1U);
    ASSERT_STREQ(text(result[0].partial.get()), "((((0 1) (2 3)) ((4 5) (6 7))) ((8 9) 10))");
  }
}

TEST_F(Brackets, APrefixIsOneSubtreePerBitOfItsLength) {
  for (size_t done = 1; done < 100; ++done) {
    MergeTree tree(100);
    for (size_t task = 0; task < done; ++task) add_leaf(tree, task);
    EXPECT_EQ(tree.take_all().size(), static_cast<size_t>(std::popcount(done)));
  }
}

}  // namespace
}  // namespace gpubatch::engine
