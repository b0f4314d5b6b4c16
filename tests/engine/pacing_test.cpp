#include <gmock/gmock.h>

#include "engine/exchange/rounds.hpp"
#include "engine/execute/task_queue.hpp"
#include "support/errors.hpp"

namespace gpubatch::engine {
namespace {

TEST(Pacer, AShortJobIsOneRoundAndALongOneFollowsTheMeasuredRate) {
  Pacer pacer(4, 2, 5, 0.01);
  EXPECT_EQ(pacer.next(1000), 1000U);
  EXPECT_EQ(pacer.next(1'000'000), 4 * 512U);
  pacer.learn(2048, 0.625, 0);
  EXPECT_EQ(pacer.next(1'000'000), 4 * 4096U);
  EXPECT_EQ(pacer.next(1'000'000, 0.625), 4 * 512U);
  pacer.learn(2048, 1e6, 0);
  EXPECT_EQ(pacer.next(1'000'000), 4 * 2U) << "every lane keeps a task";
}

TEST(WindowHistory, ALaterPassGetsTheFirstOnesWindowsUnlessTheyAreTooLong) {
  WindowHistory deal;
  EXPECT_EQ(deal.next(0, 8, SIZE_MAX), 8U);
  EXPECT_EQ(deal.next(8, 32, SIZE_MAX), 32U);
  EXPECT_EQ(deal.next(0, 40, SIZE_MAX), 8U);
  EXPECT_EQ(deal.next(8, 4, SIZE_MAX), 32U);
  EXPECT_EQ(deal.next(8, 4, 16), 4U);
  EXPECT_EQ(deal.next(12, 64, 256), 28U);
}

TEST(Balance, BlocksFollowTheSpeedsAndNoiseChangesNothing) {
  Balance balance(3);
  const Blocks even{10, 310, 610, 910};
  EXPECT_EQ(balance.share_out({10, 900}), even);
  balance.learn({100, 95, 104}, 5);
  balance.learn({100, 1, 100}, 0.01);
  balance.learn({100, 0, 100}, 5);
  EXPECT_EQ(balance.share_out({10, 900}), even);
  EXPECT_FALSE(balance.are_lopsided(even));
  EXPECT_FALSE(balance.laggard());

  for (int round = 0; round < 20; ++round) balance.learn({100, 25, 100}, 5);
  EXPECT_EQ(balance.share_out({10, 900}), (Blocks{10, 410, 510, 910}));
  EXPECT_EQ(balance.share_out({0, 4}), (Blocks{0, 2, 3, 4})) << "every rank keeps a task";
  EXPECT_EQ(balance.share_out({0, 2}), (Blocks{0, 1, 2, 2}));
  EXPECT_TRUE(balance.are_lopsided(even));
  EXPECT_EQ(balance.laggard().value_or(Balance::Laggard{}).rank, 1U);
}

TEST(WindowHistory, ALaterPassKeepsItsBlocksUntilTheyAreLopsided) {
  WindowHistory deal;
  Balance balance(2);
  EXPECT_EQ(deal.blocks_of({0, 100}, balance), (Blocks{0, 50, 100}));
  balance.learn({100, 85}, 1000);
  EXPECT_EQ(deal.blocks_of({0, 100}, balance), (Blocks{0, 50, 100}));
  for (int round = 0; round < 20; ++round) balance.learn({100, 25}, 5);
  EXPECT_EQ(deal.blocks_of({0, 100}, balance), (Blocks{0, 80, 100}));
}

TEST(TaskQueue, StopsAtAFailureAndReportsTheLowest) {
  TaskQueue queue({10, 100}, 3);
  for (const size_t task : {10U, 11U, 12U}) EXPECT_EQ(queue.claim(), task);
  queue.finish(12, std::make_exception_ptr(InputError("twelve")));
  EXPECT_EQ(queue.claim(), std::nullopt);
  queue.finish(11, std::make_exception_ptr(InputError("eleven")));
  EXPECT_FALSE(queue.wait_until_drained(0));
  queue.finish(10, nullptr);
  EXPECT_TRUE(queue.wait_until_drained(0));
  EXPECT_REFUSED(queue.rethrow_failure(), "eleven");
}

TEST(BusyTime, CountsOverlapsOnce) {
  BusyTime busy;
  for (const Interval interval : {Interval{4, 6}, {0, 1}, {2, 3}, {2.5, 5}, {8, 9}})
    busy.add(interval);
  EXPECT_EQ(busy.seconds(), 6);
}

TEST(Progress, ALogGetsAnOccasionalPlainLine) {
  Progress progress(Progress::Style::log, "gpubatch cov");
  progress.begin_pass(1, 80e9, "B");
  EXPECT_EQ(progress.text_at(0.1, 5), "");
  EXPECT_EQ(progress.text_at(0.25, 10), "gpubatch cov: 25%, 2 GB/s, 30 s left\n");
  EXPECT_EQ(progress.text_at(0.4, 16), "");
}

TEST(Progress, ATerminalGetsABar) {
  Progress progress(Progress::Style::bar, "gpubatch cov");
  progress.begin_pass(1, 8e9, "B");
  EXPECT_EQ(progress.text_at(0.25, 1),
            "\r\033[Kgpubatch cov [######..................] 25%, 2 GB/s, 3 s left");
}

}  // namespace
}  // namespace gpubatch::engine
