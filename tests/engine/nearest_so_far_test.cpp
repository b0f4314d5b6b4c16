#include "search/nearest_so_far.hpp"

#include <gmock/gmock.h>

namespace gpubatch::search {
namespace {

const Problem best_two{.k = 2, .step_rows = 100};

double limit_from(NearestSoFar& nearest, size_t first_row) {
  double limit = 0;
  nearest.give_limits({0, 1}, first_row, {&limit, 1});
  return limit;
}

std::vector<size_t> gains_of(NearestSoFar& nearest) {
  std::vector<size_t> indices;
  nearest.emit_gains([&](size_t, double, size_t index) { indices.push_back(index); });
  return indices;
}

TEST(NearestSoFar, ALaneThatIsBehindStillWinsItsTies) {
  NearestSoFar nearest(best_two, 1);
  nearest.take(std::vector<Hit>{{0, 0, 0.0}}, {100, 100});
  EXPECT_EQ(limit_from(nearest, 200), Scan::no_limit);
  nearest.take(std::vector<Hit>{{0, 1, 0.0}}, {100, 100});
  EXPECT_EQ(limit_from(nearest, 200), Scan::closed);
  EXPECT_EQ(limit_from(nearest, 0), 0);

  nearest.take(std::vector<Hit>{{0, 7, 0.0}}, {0, 100});
  EXPECT_THAT(gains_of(nearest), testing::ElementsAre(7, 100));
}

TEST(NearestSoFar, EmitsEachNeighbourOnce) {
  NearestSoFar nearest(best_two, 1);
  nearest.take(std::vector<Hit>{{0, 0, 3.0}}, {100, 100});
  nearest.take(std::vector<Hit>{{0, 0, 5.0}}, {0, 100});
  EXPECT_THAT(gains_of(nearest), testing::ElementsAre(100, 0));
  EXPECT_LT(limit_from(nearest, 200), 5);
  nearest.take(std::vector<Hit>{{0, 0, 4.0}}, {200, 100});
  EXPECT_THAT(gains_of(nearest), testing::ElementsAre(200));
}

TEST(OpenTiles, TheLastLaneToLeaveGetsTheTile) {
  OpenTiles tiles;
  const Range queries{8, 1};
  auto first = tiles.join(best_two, queries);
  auto second = tiles.join(best_two, queries);
  first->take(std::vector<Hit>{{0, 4, 1.0}}, {0, 100});
  EXPECT_EQ(tiles.leave(std::move(first), queries), nullptr);

  const auto closed = tiles.leave(std::move(second), queries);
  ASSERT_NE(closed, nullptr);
  EXPECT_THAT(gains_of(*tiles.join(best_two, queries)), testing::IsEmpty());
  EXPECT_THAT(gains_of(*closed), testing::ElementsAre(4));
}

}  // namespace
}  // namespace gpubatch::search
