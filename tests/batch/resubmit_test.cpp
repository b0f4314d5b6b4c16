// PBS and Torque jobs that submit their successors, in a stand-in's queue that moves when told to.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class Resubmit : public JobTest, public ::testing::WithParamInterface<std::string> {
 protected:
  Resubmit() {
    preamble = fmt::format("mkdir -p queue; export GPUBATCH_SITE={} PATH=$PWD/bin:'{}':$PATH",
                           GetParam(), source_path("tests/batch/stand-ins"));
  }

  void enqueue(const std::string& job, const std::string& arguments = "--run-dir run") {
    folder.write("job.yaml", job);
    ok("gpubatch submit job.yaml " + arguments);
  }

  void drain() { ok("while run-next; do :; done; rmdir queue"); }
};

INSTANTIATE_TEST_SUITE_P(Sites, Resubmit, ::testing::Values("pbs", "torque"),
                         [](const auto& site) { return site.param; });

TEST_P(Resubmit, AChainGivesTheRightBytes) {
  enqueue(hurried_cov_job() + "max_restarts: 1");
  ok("run-next");
  EXPECT_EQ(read_json("run/record.json")["status"], "stopped");
  EXPECT_EQ(status()["state"], "queued");
  EXPECT_EQ(status()["job_id"], "12.server");
  drain();
  EXPECT_EQ(run("gpubatch status --wait run").status, 75);
  EXPECT_EQ(folder.read("submitted"), "\nafterany:11.server\n");

  ok("gpubatch resume run --set resources.nodes=2 --set options.time-limit=null");
  drain();
  expect_right_covariance("run", 2);
  EXPECT_GT(read_json("run/record.json")["tasks"]["resumed"], 1);
  EXPECT_EQ(occurrences(ok("gpubatch logs run"), "start: "), 3) << "qsub's log is overwritten";
}

TEST_P(Resubmit, AnElementOfAnArrayGoesOnAlone) {
  enqueue(stopping_job("{{n}}") + "sweep: {n: [1, 3, 2]}\nmax_restarts: 5", "--run-dir \"it's\"");
  ok("run-next");
  EXPECT_EQ(status("it*")["points"][0]["state"], "complete");
  EXPECT_EQ(status("it*")["points"][1]["state"], "queued");
  drain();
  EXPECT_EQ(status("it*")["state"], "complete");
  EXPECT_EQ(ok("for point in it*/point-*; do wc -l <$point/starts; done"), "1\n3\n2\n");
  EXPECT_EQ(folder.read("submitted"), "\n\n\nafterany:12.server\n");
  EXPECT_EQ(ok("find . -name '*^*'"), "");
}

TEST_P(Resubmit, AScriptSubmittedByHandStaysInItsFolder) {
  folder.write("job.sh", render(stopping_job("3") + "max_restarts: 5", ""));
  ok("qsub job.sh && rm job.sh");
  drain();
  EXPECT_EQ(ok("ls runs"), "job-11\n");
  EXPECT_EQ(read_json("runs/job-11/record.json")["status"], "complete");
}

TEST_P(Resubmit, AfterWaitsForTheWholeChain) {
  enqueue(stopping_job("3") + "max_restarts: 5", "--run-dir first");
  enqueue("command: [cp, ../first/starts, seen]\nlaunch: once", "--run-dir second --after first");
  enqueue("command: [cp, ../second/seen, seen]\nlaunch: once", "--run-dir third --after second");
  ok("run-next && run-next && run-next");
  EXPECT_EQ(status("second")["state"], "queued");
  EXPECT_EQ(status("third")["state"], "queued");
  drain();
  EXPECT_EQ(status("third")["state"], "complete");
  EXPECT_EQ(occurrences(folder.read("third/seen"), "started"), 3);
}

TEST_P(Resubmit, AfterGivesUpWithTheChain) {
  enqueue(stopping_job("3") + "max_restarts: 1", "--run-dir first");
  enqueue(stopping_job("1"), "--run-dir second --after first");
  drain();
  EXPECT_EQ(status("first")["state"], "stopped");
  EXPECT_EQ(status("second")["state"], "cancelled");
  EXPECT_FALSE(std::filesystem::exists(folder / "second/starts"));
}

TEST_P(Resubmit, AfterASweepNeedsEveryPointAndNotJustTheLast) {
  const std::string sweep =
      "command: [sh, -c, 'exit $0', '{{x}}']\nlaunch: once\nmax_parallel: 1\n";
  enqueue(sweep + "sweep: {x: [5, 0]}", "--run-dir failed");
  enqueue(sweep + "sweep: {x: [0, 0]}", "--run-dir deleted");
  enqueue(sweep + "sweep: {x: [0, 0]}", "--run-dir good");
  for (const std::string name : {"failed", "deleted", "good"}) {
    enqueue(stopping_job("1"), fmt::format("--after {0} --run-dir after-{0}", name));
  }
  ok("qdel '12[0].server'");
  drain();
  EXPECT_EQ(ok("ls after-*/starts"), "after-good/starts\n");
  EXPECT_EQ(status("after-failed")["state"], "cancelled");
  EXPECT_EQ(status("after-deleted")["state"], "cancelled");
}

TEST_P(Resubmit, ARunWhoseDependencyFailedIsCancelledAndResumeStillWaits) {
  enqueue(stopping_job("2"), "--run-dir first");
  enqueue("command: [cp, ../first/starts, seen]\nlaunch: once", "--run-dir second --after first");
  drain();
  EXPECT_EQ(status("second")["state"], "cancelled");
  const Outcome early = run("gpubatch resume second");
  EXPECT_EQ(early.status, 2);
  EXPECT_THAT(early.err, HasSubstr("would never start"));

  ok("gpubatch resume first && gpubatch resume second");
  EXPECT_THAT(folder.read("submitted"), ::testing::EndsWith("afterok:13.server\n"));
  drain();
  EXPECT_EQ(folder.read("second/seen"), "started\nstarted\n");
}

TEST_P(Resubmit, StopSavesAndEndsTheChain) {
  enqueue(saving_job + "max_restarts: 3");
  ok("gpubatch stop run && rmdir queue");
  EXPECT_EQ(status()["state"], "stopped") << "taken out of the queue";

  ok("gpubatch resume run; run-next & until [[ -e run/ready-0 ]]; do sleep 0.05; done\n"
     "gpubatch stop run && wait && rmdir queue");
  EXPECT_EQ(ok("head -n 1 run/saved-0"), "USR1\n");
  EXPECT_EQ(status()["state"], "stopped");
}

TEST_P(Resubmit, CancelEndsTheChain) {
  enqueue(stopping_job("9") + "max_restarts: 9");
  ok("run-next && gpubatch cancel run && rmdir queue");
  EXPECT_EQ(status()["state"], "cancelled");

  // The cancel comes while the job is submitting its successor, whose id it cannot know yet.
  install("qsub", fmt::format("[[ -n $PBS_JOBID ]] && PATH='{0}':$PATH gpubatch cancel ~/run\n"
                              "exec '{0}/qsub' \"$@\"",
                              source_path("tests/batch/stand-ins")));
  ok(fmt::format("ln -s '{}' bin", source_path("tests/batch/stand-ins/qdel")));
  ok("gpubatch resume run && run-next && rmdir queue");
  EXPECT_EQ(occurrences(folder.read("submitted"), "afterany"), 2);
  EXPECT_EQ(status()["state"], "cancelled");
}

TEST_P(Resubmit, ASuccessorIsFoundAfterQsubLosesItsAnswer) {
  const std::string stand_ins = source_path("tests/batch/stand-ins");
  install("qsub", fmt::format("[[ -z $PBS_JOBID ]] && exec '{0}/qsub' \"$@\"\n"
                              "'{0}/qsub' \"$@\" >/dev/null; echo 'qsub: End of File' >&2; exit 1",
                              stand_ins));
  install("qselect", "echo 12.server");
  install("qstat",
          fmt::format("'{}/qstat' \"$@\" && echo \"    submit_args = $(cd && pwd -P)/run/next.sh\"",
                      stand_ins));
  enqueue(stopping_job("2") + "max_restarts: 1");
  ok("run-next");
  EXPECT_EQ(status()["state"], "queued");
  EXPECT_EQ(status()["job_id"], "12.server");
}

TEST_P(Resubmit, ASiteThatTakesNoJobsFromNodesLeavesTheRunStopped) {
  install("qsub", fmt::format("[[ -z $PBS_JOBID ]] && exec '{}' \"$@\"\n"
                              "echo 'qsub: Bad UID for job execution' >&2; exit 1",
                              source_path("tests/batch/stand-ins/qsub")));
  enqueue(stopping_job("2") + "max_restarts: 1");
  drain();
  EXPECT_EQ(status()["state"], "stopped");
  EXPECT_EQ(status()["restarts"], 0);
  EXPECT_THAT(ok("gpubatch logs run"), HasSubstr("Bad UID"));
  ok("gpubatch resume run --site local --wait");
}

}  // namespace
}  // namespace gpubatch::test
