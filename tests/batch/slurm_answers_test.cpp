// What a Slurm may answer that the sandbox cannot be made to: from mocks of its commands.

#include "batch/job_test.hpp"
#include "core/stopwatch.hpp"

namespace gpubatch::test {
namespace {

class SlurmAnswers : public JobTest {
 protected:
  SlurmAnswers() {
    preamble = "export GPUBATCH_SITE=slurm";
    folder.write("job.yaml", "command: [/bin/true]\nlaunch: once");
    install("sbatch", "echo 77");
    install("squeue", forgotten);
    install("sacct", "exit 1");
    install("scancel", "echo \"$@\" >>cancelled");
  }

  void answer(const std::string& state_and_reason) {
    install("squeue", "echo \"77|" + state_and_reason + "|$(pwd -P)/run|$(pwd -P)/run/job.sh\"");
  }

  const std::string forgotten = "echo 'error: Invalid job id specified' >&2; exit 1";
};

TEST_F(SlurmAnswers, EveryStateOfTheManualHasItsReason) {
  ok("gpubatch submit job.yaml --run-dir run");
  const std::map<std::string, std::vector<std::string>> states{
      {"queued",
       {"REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT", "STOPPED",
        "SUSPENDED"}},
      {"running", {"COMPLETING", "CONFIGURING", "RESIZING", "REVOKED", "SIGNALING", "STAGE_OUT"}},
      {"failed", {"BOOT_FAIL", "DEADLINE", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}}};
  for (const auto& group : states) {
    for (const std::string& state : group.second) {
      answer(state + "|None");
      const Json seen = status();
      EXPECT_EQ(seen["state"], group.first) << state;
      EXPECT_EQ(seen["reason"], state);
    }
  }
}

TEST_F(SlurmAnswers, TheCauseOfADeathOutlastsTheControllersMemory) {
  ok("gpubatch submit job.yaml --run-dir run");
  answer("TIMEOUT|TimeLimit");
  ok("gpubatch status run");
  install("squeue", forgotten);
  EXPECT_EQ(status()["reason"], "TIMEOUT");

  // Nobody asks in time, and the log is all that is left.
  ok("rm -r run; gpubatch submit job.yaml --run-dir run");
  const std::string timeout =
      "start: 1\nslurmstepd-n1: error: *** JOB 77 ON n1 CANCELLED AT 1 DUE TO TIME LIMIT ***\n";
  folder.write("run/job.log", timeout + "start: 2\n");
  EXPECT_EQ(status()["state"], "lost") << "that was an earlier start";
  folder.write("run/job.log",
               timeout + "start: 2\nslurmstepd: error: Detected 1 oom-kill event(s)\n");
  EXPECT_EQ(status()["reason"], "OUT_OF_MEMORY");
  folder.write("run/job.log", timeout);
  run("GPUBATCH_RUN_DIR=run gpubatch run-job run/job.json --failed 143");
  EXPECT_THAT(read_json("run/record.json")["error"].dump(), HasSubstr("(TIMEOUT)"));
}

TEST_F(SlurmAnswers, AJobOnAnotherClusterIsFollowedThere) {
  install("sbatch", "echo '77;other'");
  install("squeue",
          "[[ $1 == --clusters=other ]] && exec printf 'CLUSTER: other\\n77|RUNNING|None\\n'\n" +
              forgotten);
  ok("gpubatch submit job.yaml --run-dir run --set 'directives=[--clusters=other]'");
  EXPECT_EQ(status()["state"], "running");
  EXPECT_EQ(status()["job_id"], "77");
  EXPECT_THAT(run("gpubatch resume run").err, HasSubstr("has not ended"));
  EXPECT_EQ(ok("gpubatch cancel run; cat cancelled"), "--clusters=other 77\n");
}

TEST_F(SlurmAnswers, ALaterJobWithTheSameIdIsLeftAlone) {
  ok("gpubatch submit job.yaml --run-dir run");
  install("squeue", "echo \"77|RUNNING|None|$(pwd -P)/run-2|$(pwd -P)/run-2/job.sh\"");
  EXPECT_EQ(status()["state"], "lost");
  ok("gpubatch cancel run && [[ ! -e cancelled ]]");
  install("squeue", forgotten);
  install("sacct", "echo '77|TIMEOUT|None|/elsewhere'");
  EXPECT_EQ(status()["state"], "lost");

  install("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1");
  EXPECT_EQ(ok("gpubatch cancel run; cat cancelled"), "77\n") << "a cancel needs no query";
}

TEST_F(SlurmAnswers, AJobThatShowsUpAfterATimeoutIsFound) {
  install("sbatch", "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1");
  const Outcome outcome = run("gpubatch submit job.yaml --run-dir run");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("may be queued"));
  EXPECT_THAT(status()["reason"].dump(), HasSubstr("never confirmed"));

  install("squeue",
          "[[ $* == *%F* ]] && echo \"77|$(pwd -P)/run/job.sh\" || echo '77|PENDING|None'");
  EXPECT_EQ(status()["state"], "queued");
  EXPECT_EQ(ok("gpubatch cancel run; cat cancelled"), "77\n");
}

TEST_F(SlurmAnswers, WaitOutlastsARecordThatShowsLateAndSparesTheController) {
  ok("gpubatch submit job.yaml --run-dir run && run/job.sh && mv run/record.json held");
  install("squeue",
          "echo >>queries; (($(wc -l <queries) != 7)) || mv held run/record.json\n"
          "echo '77|COMPLETED|None'");
  const Stopwatch waited;
  ok("gpubatch status --wait run");
  // Twice a second, seven queries would take 3 s. A slow machine only adds to the time.
  EXPECT_GT(waited.seconds(), 4);
}

TEST_F(SlurmAnswers, AJobChecksTheRecordsThoughSlurmLetItStart) {
  install("squeue", "echo '77|RUNNING|None'");
  ok("gpubatch submit job.yaml --run-dir first --set 'command=[/bin/false]' && "
     "gpubatch submit job.yaml --run-dir run --after first --set 'command=[touch, started]'");
  install("squeue", forgotten);
  ok("! first/job.sh && ! run/job.sh && [[ ! -e run/started ]]");
  EXPECT_EQ(status()["state"], "cancelled");
}

}  // namespace
}  // namespace gpubatch::test
