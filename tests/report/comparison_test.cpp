// What a report makes of times.

#include "report/report_test.hpp"

namespace gpubatch::test {
namespace {

TEST_F(Report, GivesTheMedianOfRepeatsWithTheirSpread) {
  const Json small{{"block-size", 32}};
  const Json large{{"block-size", 64}};
  make_run("a", {{small, timed(8)},
                 {small, timed(1)},
                 {small, timed(2)},
                 {large, timed(1)},
                 {large, timed(3)}});
  EXPECT_THAT(table("a"), HasSubstr("block-size=32 3 complete 1 cpu 2 s -50% +300% "));
  const Json rows = csv("a");
  EXPECT_EQ(column(rows, "seconds"), "8|1|2|1|3");
  EXPECT_EQ(column(rows, "median_seconds"), "2|2|2|2|2");
  EXPECT_EQ(column(rows, "max_seconds"), "8|8|8|3|3");
  EXPECT_EQ(column(rows, "bytes_per_second"), "||||");
  EXPECT_THAT(page("a"), HasSubstr("block-size=32: 2 s (1 s to 8 s)"));
  EXPECT_THAT(folder.read("out.csv"),
              ::testing::StartsWith(
                  "run,name,site,workload,point,label,state,resumed,ranks,backend,device,bytes,"
                  "operations,seconds,total_seconds,setup_seconds,stream_seconds,kernel_seconds,"
                  "reduce_seconds,checkpoint_seconds,write_seconds,bytes_per_second,"
                  "operations_per_second,median_seconds,min_seconds,max_seconds,relative_time,"
                  "scaling,base_ranks,speedup,efficiency,started,note,warnings,sweep.block-size,"
                  "result.hits\n"));
}

TEST_F(Report, TellsWeakScalingFromStrong) {
  const auto on = [](int nodes, int samples) {
    return Json{{"resources.nodes", nodes}, {"samples", samples}};
  };
  make_run("strong", {{on(8, 1), timed(4, 8)}, {on(2, 1), timed(8, 2)}, {on(4, 1), timed(4, 4)}});
  make_run("weak", {{on(1, 1), timed(3, 1, 100)}, {on(4, 4), timed(4, 4, 400)}});
  make_run("neither", {{on(1, 1), timed(3, 1, 100)}, {on(4, 2), timed(4, 4, 200)}});
  const Json rows = csv("strong weak neither");
  EXPECT_EQ(column(rows, "scaling"), "strong|strong|strong|weak|weak||");
  EXPECT_EQ(column(rows, "base_ranks"), "2|2|2|1|1||");
  EXPECT_EQ(column(rows, "speedup"), "2|1|2|1|3||");
  EXPECT_EQ(column(rows, "efficiency"), "0.5|1|1|1|0.75||");
  EXPECT_THAT(page("weak"), ::testing::AllOf(HasSubstr("Weak scaling"), Not(HasSubstr("Strong"))));
}

TEST_F(Report, ScalesOnlyLikeAgainstLike) {
  const auto on = [](int nodes, int threads) {
    return Json{{"threads", threads}, {"resources.nodes", nodes}};
  };
  make_run("a", {{on(1, 1), timed(8)},
                 {on(2, 1), timed(4, 2)},
                 {on(1, 4), timed(2)},
                 {on(2, 4), timed(2, 2)}});
  EXPECT_EQ(column(csv("a"), "speedup"), "1|2|1|1");

  Json on_gpu = timed(1, 4);
  for (Json& rank : on_gpu["ranks"]) rank.update({{"device", "GPU"}, {"uuid", "one"}});
  folder.write("1.json", timed(6).dump());
  folder.write("2.json", timed(4, 2).dump());
  folder.write("gpu.json", on_gpu.dump());
  const Json rows = csv("1.json 2.json gpu.json");
  EXPECT_EQ(column(rows, "speedup"), "1|1.5|");
  EXPECT_EQ(column(rows, "note"), "||4 ranks share 1 GPU");
}

TEST_F(Report, PutsRunsSideBySide) {
  const Json one{{"seed", 1}};
  const Json two{{"seed", 2}};
  make_run("before", {{one, timed(4)}, {two, timed(4)}});
  make_run("after", {{two, timed(1)}, {one, timed(1, 1, 5)}});
  EXPECT_EQ(column(csv("before after"), "relative_time"), "||0.25|");
  const std::string html = page("before after/");
  EXPECT_EQ(occurrences(html, "<h2>pi against seed</h2>"), 1);
  EXPECT_THAT(html, HasSubstr(R"(<i class="c0"></i>before</li><li><i class="c1"></i>after</li>)"));
}

TEST_F(Report, GivesNoTimeToAPointThatDidNotDoAllTheWork) {
  Json failed = timed(1);
  failed.update({{"status", "failed"}, {"error", "out of memory"}});
  Json stopped = timed(1);
  stopped["status"] = "stopped";
  stopped["tasks"]["done"] = 4;
  Json resumed = timed(1);
  resumed["tasks"]["resumed"] = 9;
  std::vector<MadePoint> points;
  for (const Json& record : {timed(5), failed, stopped, resumed, Json(), Json("junk")}) {
    points.push_back({{{"seed", points.size()}}, record});
  }
  make_run("a", points);

  const Json rows = csv("a");
  EXPECT_EQ(column(rows, "state"), "complete|failed|stopped|complete|unfinished|damaged");
  EXPECT_EQ(column(rows, "resumed"), "false|false|false|true|false|false");
  EXPECT_EQ(column(rows, "seconds"), "5|||||");
  EXPECT_EQ(column(rows, "operations_per_second"), "200|||||");
  const std::string text = table("a");
  for (const char* part : {"seed=1: out of memory", "4 of 10 tasks", "seed=3 resumed 1 cpu - "}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  const std::string html = page("a");
  EXPECT_THAT(html, HasSubstr("<title>seed=0: 5 s</title></circle>"));
  EXPECT_THAT(html, Not(HasSubstr("<title>seed=3: ")));
  EXPECT_THAT(html, HasSubstr("5 without a time"));
}

TEST_F(Report, SpacesDoublingValuesEvenly) {
  std::vector<MadePoint> points;
  for (const char* size : {"4K", "1M", "64K"}) points.push_back({{{"chunk-size", size}}, timed(1)});
  make_run("a", points);
  // The ends of the axis, and its middle.
  EXPECT_THAT(page("a"), HasSubstr(R"(d="M90.0 10.0L302.0 10.0L514.0 10.0")"));
}

}  // namespace
}  // namespace gpubatch::test
