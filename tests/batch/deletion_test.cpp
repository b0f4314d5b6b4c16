// What becomes of runs whose jobs OpenPBS deletes, and how often a scheduler is asked.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class Deletion : public JobTest {
 protected:
  Deletion() {
    preamble = fmt::format("mkdir -p queue; export GPUBATCH_SITE=pbs PATH=$PWD/bin:'{}':$PATH",
                           source_path("tests/batch/stand-ins"));
    folder.write("job.yaml", "command: [/bin/true]\nlaunch: once");
    folder.write(
        "steps.yaml",
        "command: [/bin/true]\nlaunch: once\nsteps: {a: {}, b: {after: a}, c: {after: b}}");
  }

  std::string queries_of(const std::string& command) {
    return ok(fmt::format(": >queries; gpubatch {} >/dev/null; wc -l <queries", command));
  }
};

TEST_F(Deletion, TheDependentsOfAJobThatNeverRanAreCancelled) {
  for (const std::string deletion : {"gpubatch cancel a", "gpubatch stop a",
                                     "touch history; qdel $(ls queue | head -1).server"}) {
    ok("rm -rf a b c; gpubatch submit job.yaml --run-dir a && "
       "gpubatch submit job.yaml --run-dir b --after a && "
       "gpubatch submit job.yaml --run-dir c --after b");
    EXPECT_EQ(status("c")["state"], "queued");
    ok(deletion + " && ! run-next");
    EXPECT_EQ(run("gpubatch status --wait c").status, 1);
    EXPECT_EQ(ok("ls queue"), "") << deletion;
    EXPECT_EQ(status("b")["state"], "cancelled");
    EXPECT_THAT(status("b")["reason"].dump(), HasSubstr("/a, which it waited for"));
    EXPECT_THAT(status("c")["reason"].dump(), HasSubstr("/b, which it waited for"));
  }
}

TEST_F(Deletion, AStrandedStepResumesAfterTheOneBeforeItHasCompleted) {
  ok("gpubatch submit steps.yaml --run-dir run && gpubatch cancel run/a && gpubatch resume run/a");
  ok("run-next && ! run-next");
  ok("gpubatch resume run && run-next && run-next && rmdir queue");
  EXPECT_EQ(status()["state"], "complete");
}

TEST_F(Deletion, ThePointsOfADeletedArrayAreCancelledUnlessTheyHadEnded) {
  folder.write("job.yaml",
               "command: [sh, -c, 'exit $0', '{{x}}']\nlaunch: once\nsweep: {x: [0, 5, 0]}");
  ok("gpubatch submit job.yaml --run-dir run && qdel '11[2].server' && cp queue/11 array && "
     "run-next && mv array queue/11 && qdel '11[].server'");
  for (const std::string history : {"rm -f history", "touch history"}) {
    ok(history);
    const Json points = status()["points"];
    EXPECT_EQ(points[0]["state"], "complete");
    EXPECT_EQ(points[1]["state"], "failed") << history;
    EXPECT_EQ(points[1]["exit_status"], 5);
    EXPECT_EQ(points[2]["state"], "cancelled") << history;
  }
}

TEST_F(Deletion, OneQueryServesAllRunsAndCompleteOnesNeedNone) {
  ok("gpubatch submit steps.yaml --run-dir runs/steps && "
     "gpubatch submit job.yaml --run-dir runs/last --after runs/steps");
  for (const std::string command : {"status", "status runs/steps", "status runs/last",
                                    "report runs", "logs runs/steps --failed"}) {
    EXPECT_EQ(queries_of(command), "1\n") << command;
  }
  ok("while run-next; do :; done");
  EXPECT_EQ(queries_of("status"), "0\n");
  EXPECT_EQ(queries_of("status --wait runs/steps"), "1\n");
  EXPECT_EQ(queries_of("submit steps.yaml --run-dir run"), "2\n");
  EXPECT_EQ(occurrences(folder.read("queries"), ".server"), 2) << "only the step before each";
  EXPECT_EQ(queries_of("cancel run"), "1\n");
}

TEST_F(Deletion, SlurmIsAskedOnceToo) {
  install("sbatch", "echo >>~/submitted; wc -l <~/submitted");
  install("squeue", "echo >>queries; printf '%s|PENDING|None\\n' 1 2");
  install("sacct", "[[ $* == *--jobs=3 ]] && echo '3|TIMEOUT|None'");
  ok("gpubatch submit steps.yaml --site slurm --run-dir run");
  EXPECT_EQ(queries_of("status run"), "1\n");
  EXPECT_EQ(status()["steps"][1]["state"], "queued");
  EXPECT_EQ(status()["steps"][2]["reason"], "TIMEOUT");
}

}  // namespace
}  // namespace gpubatch::test
