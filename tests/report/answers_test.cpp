// Results against the swept values, and what points used of what they asked for.

#include "report/report_test.hpp"

namespace gpubatch::test {
namespace {

TEST_F(Report, ShowsTheResultsThatVaryOrThoseAskedFor) {
  std::vector<MadePoint> points;
  for (const int samples : {10, 100}) {
    Json record = timed(1);
    record["result"] = {
        {"rows", 500}, {"estimate", 3 + 1.0 / samples}, {"test", {{"Loss", 2 * samples}}}};
    // A point that was resumed has no time, but it has its answer.
    record["tasks"]["resumed"] = samples == 100 ? 9 : 0;
    points.push_back({{{"samples", samples}}, record});
  }
  make_run("a", points);
  EXPECT_THAT(table("a"), ::testing::ContainsRegex(
                              "OPERATIONS estimate test.Loss\n[^\n]* 3.1 20\n[^\n]* 3.01 200\n"));
  EXPECT_THAT(table("a --show rows --show result.test.Loss"),
              ::testing::ContainsRegex("OPERATIONS rows test.Loss\n[^\n]* 500 20\n"));
  const std::string html = page("a --show test.Loss");
  EXPECT_THAT(html, HasSubstr("<title>samples=100: 200</title>"));
  EXPECT_THAT(html, Not(HasSubstr("result.estimate")));
  const Outcome outcome = run("gpubatch report a --show estimat");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("did you mean 'estimate'"));
}

TEST_F(Report, PlotsCloseResultsApartOnRoundTicks) {
  std::vector<MadePoint> points;
  for (int i = 0; i < 41; ++i) {
    Json record = timed(1);
    record["result"] = {{"energy", -100 - i / 1000.0}};
    points.push_back({{{"i", 7 * i}}, record});
  }
  make_run("a", points);
  const std::string html = page("a");
  for (const char* text : {">-100.02</text>", ">250</text>", "<title>i=7: -100.001</title>"})
    EXPECT_THAT(html, HasSubstr(text));
}

TEST_F(Report, ShowsTimeAndMemoryBesideThoseRequested) {
  const std::string job =
      "command: [python3, -c, 'import sys; b\"x\" * (int(sys.argv[1]) << 20)', '{{mib}}']\nsweep: "
      "{mib: [1, 100]}\n"
      "resources: {walltime: 10m, memory_per_rank: 1G}\n";
  for (const std::string launch : {"launch: once", "launch: per_rank", "pack: true"}) {
    ASSERT_EQ(submit(job + launch, "").status, 0) << launch;
    const Json rows = csv("last");
    const double growth = std::stod(rows[1]["used.bytes"].get<std::string>()) -
                          std::stod(rows[0]["used.bytes"].get<std::string>());
    EXPECT_NEAR(growth / (1 << 20), 99, 10) << launch;
    EXPECT_EQ(column(rows, "requested.seconds"), "600|600");
  }
  EXPECT_THAT(table("run"), ::testing::ContainsRegex("s of 10m00s 1[01][0-9.]+ MiB of 1 GiB\n"));
}

}  // namespace
}  // namespace gpubatch::test
