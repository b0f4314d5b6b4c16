// Through a real Slurm: two nodes on loopback, with two fake GPUs each.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class Slurm : public JobTest {
 protected:
  void SetUp() override {
    use_slurm();
    folder.write("mpirun.yaml", "extends: slurm\nlauncher: mpirun\n");
  }

  /// A job that starts, waits for the file "go", and exits with `exit_status`.
  void submit_waiting_job(const std::string& run_folder, int exit_status) {
    folder.write("waits.yaml", fmt::format("command: [sh, -c, 'touch started; until [ -e ../go ]; "
                                           "do sleep 0.1; done; exit {}']",
                                           exit_status));
    ok("gpubatch submit waits.yaml --run-dir " + run_folder);
  }

  /// Returns when the file has `count` lines that start with `text`.
  void await_lines(const std::string& name, const std::string& text, size_t count) {
    ok(fmt::format("until (($(cat {} | grep -c '^{}') >= {})); do sleep 0.05; done", name, text,
                   count));
  }
};

TEST_F(Slurm, TwoNodesGiveTheRightResultUnderSrunAndMpirun) {
  for (const std::string site : {"slurm", "mpirun.yaml"}) {
    const Outcome outcome = submit(
        cov_job() + "resources: {nodes: 2, ranks_per_node: 2, walltime: 5m}", "--site " + site);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    expect_right_covariance("run", 4);
    EXPECT_THAT(ok("gpubatch logs run"), HasSubstr("nodes: n[1-2]\n"));
  }
}

TEST_F(Slurm, EachRankOfACommandGetsItsOwnGpu) {
  for (const std::string site : {"slurm", "mpirun.yaml"}) {
    const Outcome outcome =
        submit(gpu_report_job + "resources: {nodes: 2, gpus_per_node: 2}", "--site " + site);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(ok("cat run/gpu-[0-3]"), "0\n1\n0\n1\n");
  }
}

TEST_F(Slurm, ASweepIsOneArrayForEachShape) {
  const Outcome outcome = submit(cov_job() + "sweep: {ddof: [0, 1], resources.nodes: [1, 2]}", "");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  expect_right_covariance("run/point-1", 1);
  expect_right_covariance("run/point-3", 2);
  EXPECT_EQ(read_json("run/point-2/record.json")["options"]["ddof"], "0");
  EXPECT_THAT(folder.read("run/point-2/job.log"), HasSubstr("complete"));
  const Json points = status()["points"];
  EXPECT_EQ(points[0]["job_id"], points[1]["job_id"]);
  EXPECT_NE(points[1]["job_id"], points[2]["job_id"]);
}

TEST_F(Slurm, ADependentJobRunsOnlyAfterSuccess) {
  submit_waiting_job("good", 0);
  submit_waiting_job("bad", 5);
  folder.write("job.yaml", "command: [touch, started]");
  ok("for run in good bad; do gpubatch submit job.yaml --after $run --run-dir after-$run || exit; "
     "done");
  await("good/started");
  EXPECT_EQ(status("good")["state"], "running");
  EXPECT_EQ(status("after-good")["state"], "queued");

  ok("touch go && gpubatch status --wait after-good");
  EXPECT_EQ(run("gpubatch status --wait bad").status, 5);
  EXPECT_EQ(run("gpubatch status --wait after-bad").status, 1);
  EXPECT_EQ(status("after-bad")["state"], "cancelled");
  EXPECT_FALSE(std::filesystem::exists(folder / "after-bad/started"));
  // Slurm starts a job at once if it has forgotten the one before.
  EXPECT_THAT(run("gpubatch submit job.yaml --after bad").err, HasSubstr("would never start"));
  EXPECT_THAT(run("gpubatch resume after-bad").err, HasSubstr("would never start"));
  EXPECT_THAT(ok("gpubatch render job.yaml --after good"), Not(HasSubstr("--dependency")));
}

TEST_F(Slurm, AJobThatAskedForGpusFailsWithoutThem) {
  folder.write("no-gpus.yaml",
               "extends: slurm\nlauncher: [srun, --mpi=pmix, env, CUDA_VISIBLE_DEVICES=]");
  const Outcome outcome =
      submit("workload: devices\nresources: {gpus_per_node: 2}", "--site no-gpus.yaml");
  EXPECT_NE(outcome.status, 0);
  EXPECT_EQ(outcome.status, read_json("run/record.json")["exit_status"]);
  EXPECT_EQ(status()["state"], "failed");
  EXPECT_THAT(status()["reason"].dump(), HasSubstr("--device gpu"));
}

TEST_F(Slurm, Cancels) {
  submit_waiting_job("ours", 0);
  submit_waiting_job("by-hand", 0);
  folder.write("job.yaml", "command: ['true']\nsweep: {n: [1, 2]}");
  ok("gpubatch submit job.yaml --after ours --run-dir queued && gpubatch cancel queued");
  await("ours/started");
  await("by-hand/started");
  ok("gpubatch cancel ours && scancel " + status("by-hand")["job_id"].get<std::string>());
  for (const std::string name : {"queued", "ours", "by-hand"}) {
    EXPECT_EQ(run("gpubatch status --wait " + name).status, 1);
    EXPECT_EQ(status(name)["state"], "cancelled") << name;
  }
  EXPECT_EQ(ok("squeue --noheader"), "");
}

TEST_F(Slurm, AJobSignalledAndRequeuedTwiceGivesTheRightBytes) {
  // Until it is told to hurry, the job saves after each of its many tasks, so it lasts.
  ok("gpubatch generate --shape 60000x8 --dtype float64 --fill normal --device cpu -o x.npy && "
     "gpubatch cov x.npy --chunk-size 256 --device cpu -o direct.npy");
  install("paced",
          "[[ -e ../hurry ]] && exec \"$@\"\n"
          "exec \"$@\" --round-time 0.000001s --checkpoint-every 0.000001s");
  folder.write("paced.yaml", "extends: slurm\nlauncher: [srun, --mpi=pmix, paced]");
  folder.write("job.yaml",
               "workload: cov\ninputs: [x.npy]\nmax_restarts: 2\n"
               "options: {chunk-size: 256, device: cpu, output: cov.npy}\n"
               "resources: {nodes: 2, walltime: 1h}");
  folder.write("next.yaml", "command: [cp, ../run/cov.npy, seen.npy]");
  ok("gpubatch submit job.yaml --site paced.yaml --run-dir run && "
     "gpubatch submit next.yaml --after run --run-dir next");
  const std::string id = status()["job_id"];
  for (const size_t starts : {1U, 2U}) {
    await_lines("run/job.log", "start: ", starts);
    await_checkpoint("run");
    if (starts == 2) folder.write("hurry", "");
    ok("scancel --batch --signal=USR1 " + id);
    await_lines("run/job.log", "restart ", starts);
    EXPECT_THAT(status()["state"], ::testing::AnyOf("queued", "running"));
    EXPECT_EQ(status("next")["state"], "queued");
  }
  ok("gpubatch status --wait run && gpubatch status --wait next && cmp next/seen.npy direct.npy");
  EXPECT_GT(read_json("run/record.json")["tasks"]["resumed"], 0);
  EXPECT_EQ(status()["job_id"], id);
  EXPECT_EQ(occurrences(folder.read("run/job.log"), ", stopped\n"), 2);
}

TEST_F(Slurm, RanksEndInTheirOwnTimeAndWithTheirOwnStatus) {
  const std::string resources = "resources: {nodes: 2}\n";
  EXPECT_EQ(submit(uneven_ranks_job(75) + resources, "").status, 75);
  EXPECT_TRUE(std::filesystem::exists(folder / "run/saved"));
  EXPECT_EQ(submit(uneven_ranks_job(9) + resources, "").status, 9);
  EXPECT_FALSE(std::filesystem::exists(folder / "run/saved"));
}

TEST_F(Slurm, StopReachesEachRank) {
  folder.write("job.yaml", saving_job + "resources: {nodes: 2}\nmax_restarts: 1");
  for (const std::string site : {"slurm", "mpirun.yaml"}) {
    ok("rm -rf run; gpubatch submit job.yaml --run-dir run --site " + site);
    await("run/ready-0");
    await("run/ready-1");
    EXPECT_EQ(run("gpubatch stop run --wait").status, 75);
    EXPECT_EQ(ok("head -qn 1 run/saved-[01]"), "USR1\nUSR1\n") << site;
    EXPECT_EQ(status()["restarts"], 0);
  }
}

TEST_F(Slurm, DirectivesThatChangeTheSurroundingsStillWork) {
  folder.write("job.yaml",
               "command: [sh, -c, 'echo $V >seen; until [ -e ../go ]; do sleep 0.1; done']\n"
               "env: {V: own}\ndirectives: [--export=NONE, --chdir=/]\n"
               "setup: ['export SLURM_CONF=${SLURM_CONF:-$(<../conf)}']");
  ok("echo $SLURM_CONF >conf; gpubatch submit job.yaml --run-dir run");
  await("run/seen");
  ok("scontrol suspend " + status()["job_id"].get<std::string>());
  EXPECT_EQ(status()["state"], "queued");
  EXPECT_THAT(status()["reason"].dump(), HasSubstr("SUSPENDED"));
  ok("scontrol resume " + status()["job_id"].get<std::string>());
  ok("touch go && gpubatch status --wait run");
  EXPECT_EQ(folder.read("run/seen"), "own\n");
}

TEST_F(Slurm, AJobIsFoundAfterSbatchTimesOut) {
  install("sbatch",
          "PATH=${PATH#*:} sbatch \"$@\" >/dev/null; echo 'Socket timed out' >&2; exit 1");
  folder.write("job.yaml", "command: ['true']\ndirectives: [--hold]");
  ok("gpubatch submit job.yaml --run-dir run");
  EXPECT_EQ(status()["reason"], "JobHeldUser");
  ok("gpubatch cancel run");
  EXPECT_EQ(ok("squeue --noheader --states=pending"), "");
}

TEST_F(Slurm, AnArrayRequeuesOnlyTheTaskThatStopped) {
  // The last task to start has the id of the whole array.
  folder.write("job.yaml", stopping_job("{{n}}") +
                               "sweep: {n: [0, 1, 9]}\nmax_restarts: 1\n"
                               "setup: [echo waits, 'until [ -e ../../go ]; do sleep 0.05; done']");
  folder.write("next.yaml", "command: [touch, started]");
  ok("gpubatch submit job.yaml --run-dir run && "
     "gpubatch submit next.yaml --after run --run-dir next");
  await_lines("run/point-*/job.log", "waits", 3);
  // The first is requeued from outside, as by preemption.
  ok("scontrol requeue " + status()["job_id"].get<std::string>() + "_0");
  await_lines("run/point-0/job.log", "end: ", 1);
  EXPECT_EQ(run("touch go && gpubatch status --wait run").status, 75);
  EXPECT_EQ(ok("grep -ch ^start: run/point-*/job.log"), "2\n1\n2\n");
  const Json points = status()["points"];
  EXPECT_EQ(points[0]["state"], "complete");
  EXPECT_EQ(points[0]["restarts"], 0);
  EXPECT_EQ(points[2]["state"], "stopped");
  EXPECT_EQ(run("gpubatch status --wait next").status, 1);
  EXPECT_EQ(status("next")["state"], "cancelled");

  ok("gpubatch resume run --wait --set 'command=[touch, resumed]' --set resources.nodes=2");
  EXPECT_EQ(ok("ls run/*/resumed"), "run/point-2/resumed\n");
}

TEST_F(Slurm, CheckFindsTheBadNode) {
  folder.write("job.yaml",
               "command: [sh, -c, 'echo \\\"$SLURMD_NODENAME\\\" >$GPUBATCH_RESULT']\n"
               "resources: {nodes: 2}\nexpect: {result: n1}");
  EXPECT_EQ(check("job.yaml --each-node 'n[1-3]'", 3),
            "job on n1: pass\njob on n2: wrong\njob on n3: refused\n");
  EXPECT_THAT(problems(2), HasSubstr("sbatch"));
}

TEST_F(Slurm, CheckCancelsWhatIsQueuedAtItsTimeout) {
  folder.write("job.yaml", "command: ['true']\ndirectives: [--hold]\nrepeat: 2");
  EXPECT_EQ(check("job.yaml --timeout 1s", 3), "job #1: timeout\njob #2: timeout\n");
  EXPECT_THAT(problems(1), ::testing::ContainsRegex("still queued.*JobHeldUser"));
  EXPECT_EQ(ok("squeue --noheader --states=pending"), "");
}

TEST_F(Slurm, ARenderedScriptWorksByHand) {
  folder.write("job.sh", render(cov_job() + "resources: {nodes: 2}", ""));
  std::string id = ok("sbatch --wait --parsable job.sh");
  id.pop_back();
  expect_right_covariance("runs/job-" + id, 2);
  EXPECT_THAT(folder.read("job-" + id + ".log"), HasSubstr("complete"));
}

TEST_F(Slurm, TextStaysTextInDirectives) {
  folder.write("job.yaml",
               Json{{"name", awkward_text}, {"command", {"printenv", "SLURM_JOB_NAME"}}}.dump());
  ok(R"(gpubatch submit job.yaml --wait --run-dir 'a %j #b "c" $(touch ran)')");
  EXPECT_THAT(ok("gpubatch logs a\\ *"), HasSubstr('\n' + awkward_text + '\n'));
  EXPECT_EQ(ok("find . -name ran"), "");
}

TEST_F(Slurm, TheSubmittersVariablesDoNotOverrideTheJob) {
  preamble +=
      "\nexport SBATCH_PARTITION=gpu SBATCH_JOB_NAME=other SBATCH_ARRAY_INX=0-3 SQUEUE_NAMES=other"
      " SLURM_JOB_ID=999 SLURM_MEM_PER_NODE=999999 SLURM_PROCID=3";
  const Outcome outcome = submit(
      "command: [sh, -c, 'echo $SLURM_JOB_NAME $SLURM_JOB_PARTITION $SLURM_ARRAY_TASK_ID >seen']",
      "");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(folder.read("run/seen"), "job gpu\n");
  EXPECT_THAT(run("gpubatch submit job.yaml --set resources.queue=absent").err,
              HasSubstr("partition"));
  EXPECT_FALSE(std::filesystem::exists(folder / "runs"));
}

}  // namespace
}  // namespace gpubatch::test
