// Many points in one job.

#include "batch/site_test.hpp"

namespace gpubatch::test {
namespace {

class Pack : public SiteTest {};

INSTANTIATE_TEST_SUITE_P(Sites, Pack, every_site, name_of_site);

TEST_P(Pack, EachPointRunsOnceInAFreeSlotOfEitherNode) {
  // The first four wait for each other, and the first until the last has run.
  folder.write("point.sh", R"(echo $1 "$TEXT" $FROM_SETUP >>seen; echo said $1
    echo "$NODE $CUDA_VISIBLE_DEVICES" >place
    ((${1} > 3)) || until (($(cat ../point-[0-3]/place | wc -l) == 4)); do sleep 0.05; done
    ((${1} > 0)) || until [[ -e ../point-11/place ]]; do sleep 0.05; done
    ((${1} != 7)) || exit 5)");
  enqueue(Json{{"command", {"./point", "{{i}}"}},
               {"setup",
                {"echo >>../setups", "export FROM_SETUP=yes",
                 "(echo '#!/bin/bash'; echo 'NODE=${SLURMD_NODENAME:-$TMPDIR}'; cat "
                 "../../point.sh) >point; chmod +x point"}},
               {"env", {{"TEXT", "{{text}}"}}},
               {"sweep", {{"i", {{"range", 12}}}, {"text", {awkward_text}}}},
               {"pack", true},
               {"resources", {{"nodes", 2}, {"gpus_per_node", 2}}}}
              .dump());
  ASSERT_EQ(finish(), 5) << ok("gpubatch logs run");
  EXPECT_EQ(status()["counts"].dump(), R"({"failed":1,"complete":11})");
  EXPECT_EQ(folder.read("run/setups"), "\n");
  EXPECT_EQ(folder.read("run/point-11/seen"), "11 " + awkward_text + " yes\n");
  EXPECT_EQ(
      ok("cat run/point-*/seen | wc -l; sort -u run/point-[0-3]/place | wc -l; find . -name ran"),
      "12\n4\n");
  EXPECT_THAT(ok("gpubatch logs run --failed"),
              ::testing::AllOf(HasSubstr("said 7\n"), Not(HasSubstr("said 6"))));
}

TEST_P(Pack, WorkloadsAreProgramsByThemselves) {
  complete(
      cov_job() +
      "sweep: {ddof: [0, 1, 2]}\npack: {points_per_job: 2, at_once: 2}\nresources: {walltime: 1h}");
  expect_right_covariance("run/point-1", 1);
  EXPECT_EQ(read_json("run/point-2/record.json")["options"]["ddof"], "2");
  // The deadline, less however long the job took to get there.
  const std::string limit = read_json("run/point-2/record.json")["options"]["time-limit"];
  EXPECT_LE(std::stoi(limit), 3240);
  EXPECT_GT(std::stoi(limit), 3000);
  EXPECT_EQ(ok("cd run; echo pack-*"), "pack-0 pack-1\n");
}

TEST_P(Pack, NearTheWalltimeItStartsNoMoreAndOnlyTheRestIsResumed) {
  // Setup leaves a second, which is too short for a second point.
  enqueue(
      "command: [sh, -c, 'echo >>starts; sleep 0.6']\nrepeat: 3\npack: true\n"
      "resources: {walltime: 1h}\nsetup: ['SECONDS=4000']",
      GetParam() == "slurm" ? "" : "--set max_restarts=1");
  EXPECT_EQ(finish(), 75);
  EXPECT_EQ(states(),
            GetParam() == "slurm" ? "complete stopped stopped" : "complete complete stopped");
  EXPECT_THAT(ok("gpubatch status run/point-2"), HasSubstr("not started"));
  ok("gpubatch resume run --set setup=null --set pack.at_once=2");
  EXPECT_EQ(finish(), 0);
  EXPECT_EQ(ok("cat run/point-*/starts; ls -d run/pack-*"), "\n\n\nrun/pack-0\nrun/pack-1\n");
}

TEST_P(Pack, SinglePointsAreCancelledAndAStopLosesNothing) {
  enqueue(
      "command: [sh, -c, 'echo $$ >>starts; until [ -e ../../go ]; do sleep 0.05; done']\n"
      "repeat: 5\npack: true");
  release();
  await_text("run/point-0/starts");
  ok("gpubatch cancel run/point-1 && gpubatch cancel run/point-0");
  await("run/point-2/starts");
  EXPECT_FALSE(is_alive("run/point-0/starts"));
  EXPECT_EQ(states(), "cancelled cancelled running queued queued");
  EXPECT_THAT(run("gpubatch resume run/point-1").err,
              HasSubstr("the job in run/pack-0 has not ended"));
  ok("gpubatch stop run && touch go");
  EXPECT_EQ(finish(), 1);
  EXPECT_EQ(states(), "cancelled cancelled complete stopped stopped");
  ok("gpubatch resume run/point-1");
  EXPECT_EQ(finish("run/point-1"), 0);
  EXPECT_EQ(states(), "cancelled complete complete stopped stopped");
}

class LocalPack : public JobTest {
 protected:
  LocalPack() { preamble = "export GPUBATCH_SITE=local"; }
};

TEST_F(LocalPack, PointsHaveTheirOwnCores) {
  if (std::stoi(ok("nproc")) < 2) GTEST_SKIP() << "one core";
  ASSERT_EQ(submit("command: [sh, -c, 'grep Cpus_allowed: /proc/self/status >cores; "
                   "until [ -s ../point-0/cores -a -s ../point-1/cores ]; do sleep 0.05; done']\n"
                   "repeat: 2\npack: {at_once: 2}",
                   "")
                .status,
            0);
  EXPECT_NE(folder.read("run/point-0/cores"), folder.read("run/point-1/cores"));
}

TEST_F(LocalPack, AtOnceHoldsBackAWiderAllocation) {
  const Outcome outcome = submit(
      "command: [sh, -c, 'mkdir ../busy && sleep 0.1 && rmdir ../busy']\n"
      "repeat: 4\npack: {at_once: 1}\nresources: {ranks_per_node: 3}",
      "");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_F(LocalPack, AFailedSetupFailsItsPointsAndACancelEndsThem) {
  EXPECT_EQ(
      submit("command: ['true']\nrepeat: 2\npack: true\nsetup: [echo broken, exit 4]", "").status,
      4);
  EXPECT_THAT(status()["points"][1]["reason"].dump(), HasSubstr("setup ended the job"));
  EXPECT_EQ(occurrences(ok("gpubatch logs run --failed"), "broken\n"), 1);

  ok("gpubatch resume run --set setup=null --set 'command=[sh, -c, \"echo $$ >new; mv new pid; "
     "sleep 200; :\"]'");
  await("run/point-0/pid");
  ok("gpubatch cancel run");
  EXPECT_FALSE(is_alive("run/point-0/pid"));
  EXPECT_EQ(status()["counts"].dump(), R"({"cancelled":2})");
}

TEST_F(LocalPack, SetupCannotReadWhatDiffersBetweenPoints) {
  const std::string job =
      "command: [a]\nsweep: {i: [1, 2]}\nenv: {N: '{{i}}', NN: 3}\npack: true\n";
  for (const std::string line : {"setup: ['make N=$N']", "setup: ['make N=${N}0']"})
    EXPECT_THAT(refusal(job + line), HasSubstr("job.yaml:5:9: $N differs between points"));
  EXPECT_THAT(render(job + "setup: ['make N=$NN']", ""), HasSubstr("export NN=3\n"));
}

TEST_F(LocalPack, AWorkloadSavesOnAStop) {
  folder.write("job.yaml",
               "workload: pi\noptions: {samples: 1e14, device: cpu, threads: 1, round-time: 0.05s, "
               "checkpoint-every: 0.01s}\nsweep: {seed: [1, 2]}\npack: true\nmax_restarts: 2");
  ok("gpubatch submit job.yaml --run-dir run");
  await_checkpoint("run/point-0");
  EXPECT_EQ(run("gpubatch stop run --wait").status, 75);
  EXPECT_GT(read_json("run/point-0/record.json")["tasks"]["done"], 0);
  EXPECT_FALSE(std::filesystem::exists(folder / "run/point-1"));
}

TEST_F(LocalPack, TheExampleRunsAndItsScriptIsShort) {
  const std::string example = source_path("jobs/packing.yaml");
  ok("gpubatch submit --wait --run-dir run " + example);
  EXPECT_EQ(read_json("run/point-24/record.json")["result"]["factors"], 10);
  const std::string large = " --set 'sweep.n={range: 100000}' --set pack.points_per_job=1000";
  ok("gpubatch render --site slurm " + example + large + " >job.sh");
  EXPECT_THAT(folder.read("job.sh"), HasSubstr("--array=0-99\n"));
  EXPECT_LT(std::stoi(ok("wc -l <job.sh")), 70);
  EXPECT_THAT(refusal("command: [a]\nrepeat: 9\npack: {at_once: 3}\nresources: {gpus_per_node: 2}"),
              HasSubstr("a GPU of its own"));
}

}  // namespace
}  // namespace gpubatch::test
