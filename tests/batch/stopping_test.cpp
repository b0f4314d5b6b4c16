// How a script gets its program to stop in time, restarts it with no scheduler, and is resumed.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class Stopping : public JobTest {
 protected:
  Stopping() { preamble = "export GPUBATCH_SITE=local"; }

  /// A site whose launcher is the shell text `body`.
  void launch_with(const std::string& body) {
    install("launcher", body);
    folder.write("site.yaml", "extends: local\nlauncher: [launcher]");
  }

  /// The --time-limit that the launcher is given, in seconds.
  int time_limit(const std::string& job) {
    launch_with("echo \"${*: -1}\" >../limit");
    submit(cov_job() + job, "--site site.yaml");
    return std::stoi(folder.read("limit"));
  }
};

TEST_F(Stopping, TheDeadlineLeavesRoomToSave) {
  const std::vector<std::array<std::string, 3>> cases{{"20s", "10", "10"},
                                                      {"2m", "90", "30"},
                                                      {"30m", "1620", "180"},
                                                      {"2d", "172200", "600"},
                                                      {"1h --set save_margin=20m", "2400", "1200"}};
  for (const auto& item : cases) {
    const std::string script =
        render(cov_job(), "--site slurm --set resources.walltime=" + item[0]);
    EXPECT_THAT(script, HasSubstr("\"deadline\":" + item[1] + ','));
    EXPECT_THAT(script, HasSubstr("\n#SBATCH --signal=B:USR1@" + item[2] + '\n'));
  }
  // These give no warning, and their TERM leaves no time.
  for (const std::string site : {"pbs", "torque"}) {
    const std::string script = render(cov_job() + "resources: {walltime: 30m}", "--site " + site);
    for (const char* part :
         {"\"deadline\":1620,", "--checkpoint checkpoint", "\"takes_limit\":true"}) {
      EXPECT_THAT(script, HasSubstr(part));
    }
  }
}

TEST_F(Stopping, OnlyWhatCanSaveIsWarned) {
  const std::string walltime = "resources: {walltime: 1h}\n";
  EXPECT_THAT(render("command: [a]\n" + walltime, "--site slurm"), Not(HasSubstr("--signal")));
  EXPECT_THAT(render(cov_job() + walltime, "--site slurm --set options.checkpoint=false"),
              Not(::testing::AnyOf(HasSubstr("--signal"), HasSubstr("--checkpoint"),
                                   HasSubstr("--time-limit"))));
  EXPECT_EQ(occurrences(render(hurried_cov_job() + walltime, ""), "\"takes_limit\":false"), 1);
  EXPECT_THAT(render("command: [a]\nmax_restarts: 1\n" + walltime, "--site slurm"),
              HasSubstr("--signal=B:USR1@360\n#SBATCH --requeue\n"));
}

TEST_F(Stopping, RefusesWhatCouldNotContinue) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"save_margin=1h", "no time to work"},
      {"options.checkpoint=false", "checkpoint turned off"},
      {"'directives=[--no-requeue]'", "clashes"},
      {"'directives=[--signal=TERM@5]'", "clashes"},
      {"options.checkpoint=/one/folder --set 'sweep={ddof: [0, 1]}'", "written twice"},
      {"'sweep={time-limit: [1m, false]}'", "all points or none"},
  };
  for (const auto& item : cases) {
    EXPECT_THAT(refusal(cov_job() + "max_restarts: 1\nresources: {walltime: 1h}",
                        "--site slurm --set " + item.first),
                HasSubstr(item.second));
  }
}

TEST_F(Stopping, SetupCountsAgainstTheWalltime) {
  const std::string walltime = "resources: {walltime: 10h}\n";
  const int limit = time_limit(walltime + "setup: ['SECONDS=$((SECONDS + 20000))']");
  EXPECT_LE(limit, 36000 - 600 - 20000);
  EXPECT_GT(limit, 15000);
  EXPECT_EQ(time_limit(walltime + "setup: ['SECONDS=50000']"), 1);
  EXPECT_EQ(time_limit(walltime + "setup: [kill -USR1 $$]"), 1);
}

TEST_F(Stopping, TheWarningIsForwardedAndTheScriptWaitsAgain) {
  // Each USR1 ends a wait of the script's with 138. The program outlasts two.
  install("program", R"(trap '((++warnings))' USR1
    for wanted in 1 2; do
      until ((warnings >= wanted)); do kill -USR1 $PPID; sleep 0.05; done
    done
    trap '' USR1
    echo "{\"limit\": $GPUBATCH_TIME_LIMIT}" >"$GPUBATCH_RESULT"
    exit 9)");
  const Outcome outcome =
      submit("command: [program]\nlaunch: once\nmax_restarts: 1\nresources: {walltime: 1h}", "");
  EXPECT_EQ(outcome.status, 9) << outcome.err;
  EXPECT_LE(read_json("run/record.json")["result"].at("limit"), 3240);
  EXPECT_EQ(status()["restarts"], 0) << "a failure is not tried again";
}

TEST_F(Stopping, AWarningThatKillsTheLauncherIsAStop) {
  launch_with("[[ -e tried ]] && exec \"$@\"; touch tried; kill -USR1 $$");
  const Outcome outcome = submit(cov_job() + "max_restarts: 1", "--site site.yaml");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  expect_right_covariance("run", 1);
  EXPECT_EQ(status()["restarts"], 1);
}

TEST_F(Stopping, UsrOnePassesThroughMpirun) {
  folder.write("job.yaml",
               "workload: pi\noptions: {samples: 1e14, device: cpu, threads: 1, round-time: 0.05s, "
               "checkpoint-every: 0.01s}\nresources: {ranks_per_node: 2}\nsetup: [echo $$ >pid]");
  ok("gpubatch submit job.yaml --run-dir run");
  await_checkpoint("run");
  EXPECT_EQ(run("kill -USR1 $(<run/pid) && gpubatch status --wait run").status, 75);
  EXPECT_EQ(status()["state"], "stopped");
  EXPECT_GT(read_json("run/record.json")["tasks"]["done"], 0);
}

TEST_F(Stopping, StopSavesAWorkloadAndHoldsBackTheRest) {
  folder.write("job.yaml",
               "workload: pi\noptions: {samples: 1e14, device: cpu, threads: 1, round-time: 0.05s, "
               "checkpoint-every: 0.01s}\nsweep: {seed: [1, 2]}\nmax_restarts: 3");
  ok("gpubatch submit job.yaml --run-dir run && gpubatch submit job.yaml --after run --run-dir "
     "next");
  await_checkpoint("run/point-0");
  EXPECT_EQ(run("gpubatch stop next --wait").status, 75);
  EXPECT_EQ(run("gpubatch stop run --wait").status, 75);
  const Json points = status()["points"];
  EXPECT_EQ(points[0]["state"], "stopped");
  EXPECT_EQ(points[0]["restarts"], 0);
  EXPECT_GT(read_json("run/point-0/record.json")["tasks"]["done"], 0);
  EXPECT_EQ(points[1]["state"], "stopped");
  EXPECT_FALSE(std::filesystem::exists(folder / "run/point-1/checkpoint"));
  EXPECT_THAT(run("gpubatch stop run").err, HasSubstr("has ended already"));

  ok("gpubatch resume run --set options.checkpoint=false --set options.checkpoint-every=null "
     "--set max_restarts=0; until gpubatch status run | grep -q running; do sleep 0.05; done");
  const Outcome refused = run("gpubatch stop run");
  ok("gpubatch cancel run");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("cannot save"));
}

TEST_F(Stopping, ARankThatStopsFirstLetsTheOthersSave) {
  const Outcome outcome = submit(uneven_ranks_job(75) + "resources: {ranks_per_node: 2}", "");
  EXPECT_EQ(outcome.status, 75) << outcome.err;
  EXPECT_EQ(ok("ls -A run | grep -E 'saved|ranks'"), "saved\n");
}

TEST_F(Stopping, AnUnhandledUsrOneIsNamed) {
  for (const char* job : {"command: [sh, -c, 'sleep 0.3; kill -USR1 $PPID; exec sleep 60']",
                          "command: ['true']\nsetup: [kill -USR1 $$]"}) {
    EXPECT_EQ(submit(std::string(job) + "\nlaunch: once", "").status, 138) << job;
    EXPECT_THAT(status()["reason"].dump(), HasSubstr("USR1 that it did not handle"));
  }
}

TEST_F(Stopping, TermIsNeitherASuccessNorARestart) {
  launch_with("kill -TERM $PPID; exit 0");
  EXPECT_EQ(submit(cov_job() + "max_restarts: 3", "--site site.yaml").status, 143);
  EXPECT_EQ(status()["state"], "failed");
  EXPECT_EQ(status()["restarts"], 0);
}

TEST_F(Stopping, ARunRestartsThenStopsAndIsResumedOnMoreRanks) {
  const Outcome outcome = submit(hurried_cov_job() + "max_restarts: 1", "");
  ASSERT_EQ(outcome.status, 75) << outcome.err;
  EXPECT_THAT(ok("gpubatch status run"), HasSubstr("stopped"));
  EXPECT_EQ(status()["restarts"], 1);
  EXPECT_FALSE(std::filesystem::exists(folder / "run/cov.npy"));
  const Json tasks = read_json("run/record.json")["tasks"];
  EXPECT_GT(tasks["resumed"], 0);
  EXPECT_THAT(refusal(cov_job(), "--after run"), HasSubstr("would never start"));

  ok("rm job.yaml; cd run && gpubatch resume . --wait --set resources.ranks_per_node=2 "
     "--set options.time-limit=null");
  expect_right_covariance("run", 2);
  EXPECT_EQ(read_json("run/record.json")["tasks"]["resumed"], tasks["done"]);
  EXPECT_EQ(occurrences(ok("gpubatch logs run"), "start: "), 3);
  EXPECT_THAT(run("gpubatch resume run").err, HasSubstr("complete already"));
}

TEST_F(Stopping, ResumeRunsOnlyTheUnfinishedPoints) {
  folder.write("sites/own.yaml", "extends: local\nenv: {A: site}");
  EXPECT_EQ(submit(stopping_job("{{n}}") + "sweep: {n: [3, 4, 1, 5]}\nenv: {B: 1.10}\n"
                                           "setup: ['echo $A $B $C $D >seen']",
                   "--site sites/own.yaml --set max_restarts=1 --set env.C=c")
                .status,
            75);
  EXPECT_EQ(run("cd sites && gpubatch resume ../run --wait --set env.D=d").status, 75);
  EXPECT_EQ(status()["points"][1]["state"], "complete");
  EXPECT_EQ(status()["points"][3]["state"], "stopped");
  ok("gpubatch resume run --wait");
  EXPECT_EQ(ok("for point in run/point-*; do wc -l <$point/starts; done"), "3\n4\n1\n5\n");
  EXPECT_EQ(folder.read("run/point-3/seen"), "site 1.10 c d\n");
}

TEST_F(Stopping, ResumingOnePointChangesNoOther) {
  folder.write(
      "job.yaml",
      "command: [sh, -c, 'echo old >seen; [ $0 = 1 ]', '{{n}}']\nlaunch: once\n"
      "sweep: {n: [0, 1]}\nsetup: ['until [ $N = 0 -o -e ../../go ]; do sleep 0.05; done']\n"
      "env: {N: '{{n}}'}");
  ok("gpubatch submit job.yaml --run-dir run; until [[ -e run/point-1/job.log ]]; do sleep 0.05; "
     "done\n"
     "gpubatch resume run/point-0 --wait --set 'command=[sh, -c, \"echo new >seen\"]' && touch go "
     "&& "
     "gpubatch status --wait run");
  EXPECT_EQ(ok("cat run/point-*/seen"), "new\nold\n");
}

TEST_F(Stopping, ARefusedResumeChangesNothing) {
  ASSERT_EQ(submit(stopping_job("{{n}}") + "sweep: {n: [3, 4]}\nmax_restarts: 1", "").status, 75);
  const std::string files = "find run -type f | sort | xargs cksum";
  const std::string before = ok(files);
  install("qsub", "echo 'qsub: Unknown queue' >&2; exit 170");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--set sweep.n=[4,3]", "cannot change a sweep's points"},
      {"--set resources.nodse=2", "did you mean 'nodes'"},
      {"--site pbs", "Unknown queue"},
  };
  for (const auto& item : cases) {
    const Outcome outcome = run("gpubatch resume run " + item.first);
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr(item.second));
    EXPECT_EQ(ok(files), before) << item.first;
  }
  EXPECT_THAT(run("flock run gpubatch resume run").err, HasSubstr("being resumed"));
  folder.write("run/point-0/chain.json", R"({"format": 2})");
  EXPECT_THAT(run("gpubatch resume run").err, HasSubstr("has format 2"));
}

TEST_F(Stopping, ACancelledRunIsResumedButNotARunningOne) {
  folder.write("job.yaml", stopping_job("2") +
                               "max_restarts: 1\n"
                               "setup: [touch waits, 'until [ -e ../go ]; do sleep 0.05; done']");
  ok("gpubatch submit job.yaml --run-dir run");
  await("run/waits");
  EXPECT_THAT(run("gpubatch resume run").err, HasSubstr("has not ended"));
  ok("gpubatch cancel run && { gpubatch status --wait run; gpubatch resume run; }");
  folder.write("next.yaml", "command: [cp, ../run/starts, seen]\nlaunch: once");
  ok("gpubatch submit next.yaml --after run --run-dir next && touch go && "
     "gpubatch status --wait next");
  EXPECT_EQ(folder.read("next/seen"), "started\nstarted\n");
}

}  // namespace
}  // namespace gpubatch::test
