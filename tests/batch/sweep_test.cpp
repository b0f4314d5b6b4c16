// Large sweeps, and finding one's way in them.

#include "batch/site_test.hpp"

namespace gpubatch::test {
namespace {

class Points : public SiteTest {};

INSTANTIATE_TEST_SUITE_P(Sites, Points, every_site, name_of_site);

TEST_P(Points, ALongSweepIsSeveralArrays) {
  folder.write("site.yaml", "extends: " + GetParam() + "\nlimits: {array_size: 10}");
  // Slurm's arrays have only indices below the limit.
  enqueue(
      "command: [sh, -c, 'echo said $0; [ $0 != 11 ]', '{{i}}']\nlaunch: once\nsweep: {i: {range: "
      "13}}",
      "--site site.yaml");
  EXPECT_EQ(finish(), 1);
  EXPECT_EQ(ok("gpubatch status run --failed | tail -n +2 | cut -d ' ' -f 3"), "point-11\n");
  EXPECT_THAT(ok("gpubatch logs run/point-12"), HasSubstr("\nsaid 12\n"));
  EXPECT_EQ(ok("cd run; echo *.sh"), "job-0.sh job-1.sh\n");
  if (GetParam() == "slurm") {
    EXPECT_THAT(folder.read("run/job-1.sh"), HasSubstr("--array=0-2\n"));
  }
}

TEST_P(Points, OneIsCancelledAndResumedByItself) {
  enqueue(
      "command: [sh, -c, 'echo >>starts; until [ -e ../../go ]; do sleep 0.05; done']\n"
      "launch: once\nrepeat: 3\nmax_parallel: 1");
  release();
  await("run/point-0/starts");
  ok("gpubatch cancel run/point-1");
  EXPECT_THAT(run("gpubatch resume run/point-0").err, HasSubstr("run/point-0 has not ended"));
  // The stand-in for qdel cannot kill.
  const bool can_kill = GetParam() == "local" || GetParam() == "slurm";
  if (can_kill) {
    ok("gpubatch cancel run/point-0");
    await("run/point-2/starts");
  }
  ok("touch go");
  EXPECT_EQ(finish(), 1);
  const std::string first = can_kill ? "cancelled" : "complete";
  EXPECT_EQ(states(), first + " cancelled complete");
  EXPECT_FALSE(std::filesystem::exists(folder / "run/point-1/starts"));
  ok("cd run/point-1 && gpubatch resume .");
  EXPECT_EQ(finish("run/point-1"), 0);
  EXPECT_EQ(states(), first + " complete complete");
}

TEST_P(Points, ASweepOverFilesIsFollowedAndReported) {
  folder.write("by/9.csv", "1\n2\n");
  folder.write("by/10.csv", "500\n");
  enqueue(
      "workload: stats\ninputs: ['{{table}}']\noptions: {device: cpu}\n"
      "sweep: {table: {glob: 'by/*.csv'}}\nresources: {walltime: 10m, memory_per_rank: 1G}");
  release();
  EXPECT_EQ(occurrences(ok("gpubatch logs -f last"), ", complete\n"), 2);
  EXPECT_EQ(finish(), 0);
  EXPECT_THAT(ok("gpubatch logs last/point-1 --tail 1"), ::testing::MatchesRegex("end: [^\n]*\n"));
  EXPECT_THAT(ok("gpubatch report last --show sum | tr -s ' '"),
              ::testing::ContainsRegex("/9.csv [^\n]* 3 [^\n]* of 10m00s [^\n]* of 1 GiB\n"
                                       "[^\n]*/10.csv [^\n]* 500 "));
}

class Sweep : public JobTest {
 protected:
  Sweep() { preamble = "export GPUBATCH_SITE=local"; }
};

TEST_F(Sweep, RangesAreAsInPython) {
  const auto values = [&](const std::string& range) {
    render("command: [a, '{{i}}']\nsweep: {i: {range: " + range + "}}", "");
    return ok(
        R"(gpubatch render job.yaml | sed -n 's/.*"command":."a","\([^"]*\).*/\1/p' | xargs echo)");
  };
  EXPECT_EQ(values("3"), "0 1 2\n");
  EXPECT_EQ(values("[-1, 2]"), "-1 0 1\n");
  EXPECT_EQ(values("[10, 0, -4]"), "10 6 2\n");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{range: 1e18}", "more than 100000 points"}, {"{range: [3, 3]}", "holds no number"},
      {"{range: [0, 3, 0]}", "cannot be 0"},        {"{range: 1.5}", "2:20: range"},
      {"{glob: '*.npy'}", "no file matches"},       {"{glob: 'a**'}", "must stand alone"},
      {"{rnage: 2}", "did you mean 'range'"}};
  for (const auto& item : cases)
    EXPECT_THAT(refusal("command: [a]\nsweep: {i: " + item.first + '}'), HasSubstr(item.second));
  EXPECT_THAT(refusal("command: [a]\nsweep: {i: {range: 10001}}", "--site slurm"),
              HasSubstr("unless you use pack"));
}

TEST_F(Sweep, ArraysShareMaxParallel) {
  const std::string job = "command: [a]\nrepeat: 2500\n";
  const std::string script = render(job + "max_parallel: 7", "--site slurm --part 2");
  EXPECT_THAT(script, HasSubstr("--array=0-499%2\n"));
  EXPECT_THAT(script, HasSubstr("point=$((SLURM_ARRAY_TASK_ID + 2000))\n"));
  EXPECT_THAT(render(job, "--site pbs --part 2"), HasSubstr("-J 2000-2499\n"));
  EXPECT_THAT(render(job + "max_parallel: 9\npack: {points_per_job: 10, at_once: 4}", "--site pbs"),
              HasSubstr("-J 0-249%2\n"));
  EXPECT_THAT(refusal(job + "max_parallel: 2", "--site slurm"), HasSubstr("only one job array"));
}

TEST_F(Sweep, FilesAreTakenAsTheyAreNamedAndAsTheyWere) {
  const std::string odd = "9 ${HOME} {{f}} $(touch ran) *.txt";
  folder.write("set[1]/data/" + odd, "odd\n");
  folder.write("set[1]/data/10.txt", "ten\n");
  folder.write("set[1]/job.yaml",
               "command: [sh, -c, 'cat \"$0\" >seen; ! mkdir tried', '{{f}}']\nlaunch: "
               "once\nsweep: {f: {glob: 'data/*.txt'}}");
  EXPECT_EQ(run("gpubatch submit set*/job.yaml --run-dir run --wait").status, 1);
  folder.write("set[1]/data/1.txt", "new\n");
  ok("gpubatch resume run --wait");
  EXPECT_EQ(ok("cat run/point-*/seen; find . -name ran"), "odd\nten\n");
}

TEST_F(Sweep, AWorkloadTakesFreeNames) {
  folder.write("by/JFK.csv", "1\n2\n");
  folder.write("by/LGA.csv", "5\n");
  const std::string job =
      "workload: stats\ninputs: ['by/{{origin}}.csv']\noptions: {device: cpu}\n";
  ASSERT_EQ(submit(job + "sweep: {origin: [JFK, LGA]}", "").status, 0);
  EXPECT_EQ(read_json("run/point-0/record.json")["result"]["sum"], 3);
  EXPECT_EQ(read_json("run/point-1/record.json")["result"]["sum"], 5);
  EXPECT_THAT(refusal(job + "sweep: {origin: [JFK], chunk-sise: [1K]}"),
              HasSubstr("unknown option"));
  EXPECT_THAT(render("workload: pi\nenv: {A: '{{seed}}'}\nsweep: {seed: [7]}", ""),
              HasSubstr("--seed 7"));
}

TEST_F(Sweep, StatusGivesCountsAndTheFirstFailures) {
  EXPECT_EQ(submit("command: [sh, -c, 'seq 3; [ $(($0 % 8)) != 0 ]', '{{i}}']\nsweep: {i: {range: "
                   "100}}\npack: true",
                   "")
                .status,
            1);
  const std::string table = ok("gpubatch status last");
  EXPECT_THAT(table, HasSubstr("100 points: 87 complete, 13 failed\n"));
  EXPECT_THAT(table, HasSubstr("and 3 more"));
  EXPECT_EQ(occurrences(table, "\n"), 12);
  EXPECT_EQ(ok("for flag in --failed --all; do gpubatch status run $flag | wc -l; done"),
            "14\n101\n");
  EXPECT_EQ(status("run --failed")["points"][12]["label"], "i=96");
  EXPECT_EQ(status("last/point-8")["exit_status"], 1);
  EXPECT_THAT(run("gpubatch status run/point-100").err, HasSubstr("has points 0 to 99"));
  EXPECT_THAT(ok("gpubatch logs last/point-8 --tail 3"),
              ::testing::MatchesRegex("2\n3\nend: [^\n]*\n"));
  EXPECT_EQ(ok("gpubatch logs last --failed --tail 1 | wc -l"), "26\n");
}

TEST_F(Sweep, LogsAreFollowedToTheEndOfTheLastRun) {
  EXPECT_THAT(run("gpubatch logs last").err, HasSubstr("there is no run"));
  folder.write("job.yaml",
               "command: [sh, -c, 'echo early $0; until grep -q \"early $0\" "
               "$GPUBATCH_JOB_DIR/out; do sleep 0.05; done; echo late $0', '{{i}}']\n"
               "launch: once\nsweep: {i: [1, 2]}");
  ok("gpubatch submit job.yaml --set name=z --set 'command=[\"true\"]' --wait && gpubatch submit "
     "job.yaml && gpubatch logs -f last >out");
  EXPECT_EQ(ok("grep -E '^(early|late)' out | xargs; grep -c ^end: out"),
            "early 1 late 1 early 2 late 2\n2\n");
}

}  // namespace
}  // namespace gpubatch::test
