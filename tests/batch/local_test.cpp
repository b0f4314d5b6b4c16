// Whole runs with no scheduler.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class Local : public JobTest {
 protected:
  Local() { preamble = "export GPUBATCH_SITE=local"; }

  /// A command that runs one rank of a job on `site`, and then the words that follow it. The rank
  /// prints its GPUs first.
  std::string rank_of(const std::string& site, const std::string& job) {
    install("hold", "echo $CUDA_VISIBLE_DEVICES; exec \"$@\"");
    install("qsub", "echo 1.server");
    folder.write("job.yaml", "command: [hold]\n" + job);
    const std::string path = ok("gpubatch submit job.yaml --site " + site + " | tr -d '\\n'");
    std::filesystem::create_directory(folder / (path + "/.gpubatch-ranks"));
    return fmt::format("env GPUBATCH_RUN_DIR=$PWD/{0} gpubatch run-rank $PWD/{0}/job.json ", path);
  }

  /// Starts a job that writes the file "pid", and signals the process that its id shows. Returns
  /// when that process has ended.
  void start_and_kill(const std::string& job, const std::string& site, const std::string& signal) {
    folder.write("job.yaml", job);
    ok("rm -rf run; gpubatch submit job.yaml --run-dir run --site " + site);
    await_text("run/pid");
    const std::string id = status()["job_id"];
    ok(fmt::format(
        "kill -{0} {1}; while grep -q '^State:.[^Z]' /proc/{1}/status; do sleep 0.05; done", signal,
        id.substr(0, id.find(':'))));
  }
};

TEST_F(Local, FillsARunFolder) {
  folder.write("job.yaml", cov_job() + "name: faces\nresources: {ranks_per_node: 2}\n");
  std::string run_folder = ok("gpubatch submit job.yaml --wait");
  run_folder.pop_back();
  EXPECT_THAT(run_folder, ::testing::StartsWith("runs/faces-2"));
  expect_right_covariance(run_folder, 2);
  EXPECT_EQ(ok("ls " + run_folder), "cov.npy\njob.json\njob.log\njob.sh\nrecord.json\nrun.json\n");
  EXPECT_EQ(read_json(run_folder + "/job.json")["format"], 1);
  EXPECT_EQ(status("")[0]["state"], "complete");
  const std::string log = ok("gpubatch logs " + run_folder);
  for (const char* part :
       {"start: 2", "\nhost:  ", "\nnodes: ", "\nGPUs:  ", "trace", "\nend:   2"}) {
    EXPECT_THAT(log, HasSubstr(part));
  }
}

TEST_F(Local, EveryExampleRuns) {
  size_t examples = 0;
  for (const auto& entry : std::filesystem::directory_iterator(source_path("jobs"))) {
    const std::string name = entry.path().stem();
    // Each workload has an example of its name.
    if (run("gpubatch " + name + " --version").status != 0) continue;
    const Outcome outcome = run(fmt::format("gpubatch submit '{}' --wait", entry.path().string()));
    EXPECT_EQ(outcome.status, 0) << outcome.err << run("gpubatch logs " + outcome.out).out;
    ++examples;
  }
  EXPECT_EQ(std::to_string(examples) + '\n',
            ok("gpubatch --help | sed -n '/^Workloads:/,/^$/p' | grep -c '^  '"));
  ok("gpubatch submit --wait --set options.device=cpu " + source_path("jobs/scaling.yaml"));
}

TEST_F(Local, TheClassroomJobCompilesAndRuns) {
  if (run("command -v nvcc").status != 0) GTEST_SKIP() << "no nvcc on PATH";
  run("gpubatch submit --wait --run-dir run " + source_path("jobs/classroom.yaml"));
  // With no GPU it says so, and the job must fail.
  const std::string log = folder.read("run/job.log");
  EXPECT_THAT(log, HasSubstr("\nsaxpy: "));
  EXPECT_EQ(status()["state"], occurrences(log, "saxpy: 0 of") == 1 ? "complete" : "failed");
}

TEST_F(Local, TextStaysText) {
  const std::string text = awkward_text + "\nsecond line";
  const std::string home = "a b'c\"$(touch ran)%#é";
  folder.write(
      home + "/job.yaml",
      Json{{"name", awkward_text},
           {"command",
            {"sh", "-c", R"(printf '%s|' "$@" "$V" "$GPUBATCH_JOB_DIR" >seen)", "sh", text, ""}},
           {"env", {{"V", text}}}}
          .dump());
  ok("cd a\\ b* && gpubatch submit job.yaml --wait --run-dir run");
  EXPECT_EQ(folder.read(home + "/run/seen"),
            fmt::format("{0}||{0}|{1}|", text, std::filesystem::canonical(folder / home).string()));
  EXPECT_EQ(ok("find . -name ran"), "");
}

TEST_F(Local, APathNeedNotBeUtf8) {
  folder.write("caf\xE9/job.yaml",
               "command: [cp, '${GPUBATCH_JOB_DIR}/job.yaml', seen]\nrepeat: 2");
  ok("for pack in false true; do gpubatch submit caf*/job.yaml --wait --run-dir $pack --set "
     "pack=$pack "
     "&& cmp caf*/job.yaml $pack/point-1/seen || exit; done");
}

TEST_F(Local, PathsStartAtTheJobFile) {
  ok("mkdir 'set[1]' && cd set* && gpubatch generate --shape 3 --dtype int8 --fill 2 -o a1.npy && "
     "cp a1.npy a2.npy && cp a1.npy ../b.npy");
  folder.write("set[1]/job.yaml",
               "workload: stats\ninputs: ['a*.npy', '${DATA}/b.npy', ../b.npy]\n");
  ok("DATA=$PWD gpubatch submit set*/job.yaml --wait --run-dir run");
  EXPECT_EQ(read_json("run/record.json")["result"]["sum"], 24);
}

TEST_F(Local, ASweepRunsOnPastAFailure) {
  const Outcome outcome = submit(
      "command: [sh, -c, 'echo {\\\"twice\\\": $(($0 * 2))} >$GPUBATCH_RESULT; exit $CODE', "
      "'{{n}}']\n"
      "launch: once\nenv: {CODE: '{{code}}'}\nsweep: [{n: 1, code: 0}, {n: 2, code: 7}, {n: 3, "
      "code: 0}]\n",
      "");
  EXPECT_EQ(outcome.status, 7) << outcome.err;
  EXPECT_EQ(status()["state"], "failed");
  EXPECT_EQ(status()["points"][2]["state"], "complete");
  EXPECT_EQ(read_json("run/point-1/record.json")["exit_status"], 7);
  EXPECT_EQ(read_json("run/point-2/record.json")["result"]["twice"], 6);
  EXPECT_EQ(run("gpubatch render job.yaml | bash").status, 7);
}

TEST_F(Local, RepeatsAreAdjacentPointsWithOneLabel) {
  const std::string job = "command: [sh, -c, 'echo $0 >seen', '{{n}}']\nlaunch: once\n";
  ASSERT_EQ(submit(job + "sweep: {n: [a, b]}\nrepeat: 2", "").status, 0);
  EXPECT_EQ(ok("cat run/point-[0-3]/seen"), "a\na\nb\nb\n");
  EXPECT_EQ(ok("grep -o 'n=[ab]' run/run.json"), "n=a\nn=a\nn=b\nn=b\n");

  ASSERT_EQ(submit("command: [touch, seen]\nlaunch: once", "--set repeat=3").status, 0);
  EXPECT_EQ(ok("cd run; echo */seen"), "point-0/seen point-1/seen point-2/seen\n");
  EXPECT_THAT(refusal(job + "sweep: {n: [a, b]}\nrepeat: 50001"), HasSubstr("more than 100000"));
  EXPECT_THAT(refusal(cov_job() + "repeat: 2", "--set options.output=../c.npy"),
              HasSubstr("each repeat would write ../c.npy"));
}

TEST_F(Local, OnlyTheRecordMeansSuccess) {
  const std::string job = "command: [touch, started]\nlaunch: once\n";
  for (const char* line : {"'false'", "'false && true'", "exit 0"}) {
    EXPECT_EQ(submit(job + "setup: [" + line + "]", "").status, 1) << line;
    EXPECT_THAT(status()["reason"].dump(), HasSubstr("setup"));
    EXPECT_FALSE(std::filesystem::exists(folder / "run/started"));
  }
  EXPECT_EQ(submit("command: [sh, -c, 'echo { >$GPUBATCH_RESULT']\nlaunch: once", "").status, 1);

  folder.write("idle.yaml", "extends: local\nlauncher: ['true']");
  EXPECT_THAT(submit(cov_job(), "--site idle.yaml").err, HasSubstr("left no record"));
  folder.write("one-rank.yaml", "extends: local\nlauncher: [env]");
  EXPECT_NE(submit(cov_job() + "resources: {ranks_per_node: 2}", "--site one-rank.yaml").status, 0);
  EXPECT_THAT(status()["reason"].dump(), HasSubstr("rank"));

  // As at walltime, where a bare EXIT trap would see the status 0.
  EXPECT_EQ(submit(job + "setup: [kill -TERM $$]", "").status, 143);
  EXPECT_EQ(status()["state"], "failed");
  EXPECT_EQ(submit(job + "setup: [kill -KILL $$]", "").status, 1);
  EXPECT_EQ(status()["state"], "lost");
}

TEST_F(Local, AfterWaitsForAnInput) {
  folder.write("make.yaml",
               "workload: generate\noptions: {shape: 5, dtype: int8, fill: 2, output: a.npy}\n"
               "setup: ['until [ -e ../go ]; do sleep 0.05; done']\n");
  folder.write("use.yaml", "workload: stats\ninputs: [first/a.npy]\n");
  ok("gpubatch submit make.yaml --run-dir first && gpubatch submit use.yaml --after first "
     "--run-dir second");
  EXPECT_EQ(status("second")["state"], "queued");
  ok("touch go && gpubatch status --wait second");
  EXPECT_EQ(read_json("second/record.json")["result"]["sum"], 10);
}

TEST_F(Local, CancelEndsTheRanksAndWhatWaits) {
  folder.write("job.yaml",
               "command: [sh, -c, 'echo $$ >pid; exec sleep 200']\nsweep: {n: [1, 2]}\n");
  ok("gpubatch submit job.yaml --run-dir run && gpubatch submit job.yaml --after run --run-dir "
     "next");
  await_text("run/point-0/pid");
  EXPECT_EQ(status()["state"], "running");
  ok("gpubatch cancel run");
  EXPECT_EQ(status()["state"], "cancelled");
  EXPECT_FALSE(is_alive("run/point-0/pid"));
  EXPECT_FALSE(std::filesystem::exists(folder / "run/point-1/pid"));
  EXPECT_EQ(run("gpubatch status --wait next").status, 1);
  EXPECT_EQ(status("next")["state"], "cancelled");
  EXPECT_THAT(refusal(cov_job(), "--after run"), HasSubstr("would never start"));
}

TEST_F(Local, KillingThePidShownLeavesNothingThatCancelMisses) {
  const std::string job = "command: [sh, -c, 'echo $$ >pid; exec sleep 200']";
  start_and_kill(job, "local", "TERM");
  EXPECT_FALSE(is_alive("run/pid"));
  EXPECT_EQ(status()["state"], "failed");

  start_and_kill(job, "local", "KILL");
  EXPECT_EQ(status()["state"], "running");
  ok("gpubatch cancel run");
  EXPECT_FALSE(is_alive("run/pid"));
  EXPECT_EQ(status()["state"], "cancelled");
}

TEST_F(Local, ThePidShownOutlastsARankThatItsLauncherLeaves) {
  // Like mpirun at its second TERM, it dies and leaves the rank's process group alone.
  install("launcher", "set -m; \"$@\" & wait");
  folder.write("site.yaml", "extends: local\nlauncher: [launcher]");
  install("slow", R"(trap 'trap "" TERM; sleep 0.5; touch ended; exit' TERM
    echo $$ >pid
    until ((SECONDS > 200)); do sleep 0.05; done)");
  start_and_kill("command: [slow]", "site.yaml", "TERM");
  EXPECT_FALSE(is_alive("run/pid"));
  EXPECT_TRUE(std::filesystem::exists(folder / "run/ended"));
  EXPECT_EQ(status()["state"], "failed");
}

TEST_F(Local, VariablesAreExpandedWhereThatIsSafe) {
  preamble += " DATA=/data PLAIN=submitted";
  const Outcome outcome = submit(R"(
command: [sh, -c, 'cd /; printf "%s\n" "$@" ${PLAIN} $E >$GPUBATCH_RUN_DIR/seen', sh, '--data=${DATA}/d',
  '${DATA}', '{{where}}', '${GPUBATCH_RUN_DIR}/x', '-o=${GPUBATCH_RUN_DIR}', '${E}', '$${DATA}',
  'a=${model.size}', 'two ${DATA}']
launch: once
env: {E: own}
setup: [export PLAIN=later]
sweep: {where: ['${DATA}/w']})",
                                 "");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(folder.read("run/point-0/seen"),
            fmt::format(
                "--data=/data/d\n/data\n/data/w\n{0}/x\n-o={0}\nown\n${{DATA}}\na=${{model.size}}\n"
                "two ${{DATA}}\nlater\nown\n",
                std::filesystem::canonical(folder / "run/point-0").string()));
  EXPECT_EQ(occurrences(outcome.err, "warning: job.yaml:4:"), 1) << outcome.err;
  EXPECT_EQ(occurrences(outcome.err, "warning: "), 1);
  for (const char* job :
       {"command: [echo, '-a=${UNSET}']", "command: [echo]\nsweep: {a: ['${UNSET}']}"})
    EXPECT_THAT(refusal(job), HasSubstr("the variable UNSET is not set"));

  EXPECT_THAT(
      render("workload: cov\ninputs: ['{{output}}.in']\nsweep: {output: ['${DATA}/a']}", ""),
      HasSubstr("cov /data/a.in "));
  EXPECT_THAT(submit("command: ['true']\nlaunch: once\nenv: {RATE: '{{rate}}'}", "").err,
              HasSubstr("warning: job.yaml:3:13: {{rate}} is passed as it is written"));
}

TEST_F(Local, PythonKeepsItsOutputAndItsNans) {
  folder.write("result.py", R"(import json, os
print("before the end")
with open(os.environ["GPUBATCH_RESULT"], "w") as file:
    json.dump({"a": float("nan"), "b": [-float("inf"), float("inf")], "c": 'x\\"NaN'}, file)
os._exit(0))");
  preamble += "; unset PYTHONUNBUFFERED";
  const Outcome outcome =
      submit("command: [python3, '${GPUBATCH_JOB_DIR}/result.py']\nlaunch: once", "");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(folder.read("run/job.log"), HasSubstr("before the end"));
  EXPECT_EQ(read_json("run/record.json")["result"].dump(),
            R"({"a":null,"b":["-inf","inf"],"c":"x\\\"NaN"})");
}

TEST_F(Local, JobsOnASharedNodeClaimDifferentGpus) {
  install("nvidia-smi", "printf 'GPU %s: A100\\n' 0 1");
  // Each holds its claim while the next starts.
  const std::string job =
      "env -u CUDA_VISIBLE_DEVICES " + rank_of("pbs", "resources: {gpus_per_node: 1}");
  const Outcome outcome = run(job + job + job + "true");
  EXPECT_EQ(outcome.out, "0\n1\n");
  EXPECT_THAT(outcome.err, HasSubstr("warning: the scheduler has not said which GPUs"));
  EXPECT_THAT(outcome.err, HasSubstr("other jobs hold the 2 GPUs"));
  EXPECT_EQ(ok(job + "true"), "0\n");
  const std::string both = rank_of("pbs", "launch: per_node\nresources: {gpus_per_node: 2}");
  EXPECT_EQ(run(both + "true").err, "");
  EXPECT_EQ(run("CUDA_VISIBLE_DEVICES=1,0 " + both + "true").err, "");

  // The ranks of one job each see all of its GPUs.
  install("nvidia-smi", "printf 'GPU %s: A100\\n' 0 1 2 3");
  const auto of = [&](const std::string& id) {
    return "env -u CUDA_VISIBLE_DEVICES PBS_JOBID=" + id + ' ' + both;
  };
  EXPECT_EQ(ok(of("1") + of("2") + of("1") + "true"), "0,1\n2,3\n0,1\n");
}

TEST_F(Local, BindsGpusByLocalRank) {
  folder.write("down.yaml", "extends: pbs\ngpu_order: descending");
  const std::string job = "resources: {gpus_per_node: 2, exclusive: true}";
  const std::map<std::string, std::string> ranks{{"ascending", rank_of("pbs", job)},
                                                 {"descending", rank_of("down.yaml", job)}};
  install("nvidia-smi", "printf 'GPU %s: A100\\n' 0 1 2 3");
  const auto bound = [&](const std::string& variables, const std::string& order = "ascending") {
    const Outcome outcome = run(variables + ' ' + ranks.at(order) + "true");
    return outcome.out + outcome.err;
  };
  EXPECT_EQ(bound("SLURM_LOCALID=0 OMPI_COMM_WORLD_LOCAL_RANK=1"), "1\n");
  EXPECT_EQ(bound("PALS_LOCAL_RANKID=0", "descending"), "1\n");
  EXPECT_EQ(bound("MPI_LOCALRANKID=1 CUDA_VISIBLE_DEVICES=GPU-aa,GPU-bb"), "GPU-bb\n");
  EXPECT_EQ(bound("SLURM_LOCALID=1 SLURM_STEP_ID=0 CUDA_VISIBLE_DEVICES=3"), "3\n");
  EXPECT_THAT(bound("PMI_LOCAL_RANK=0 CUDA_VISIBLE_DEVICES="), HasSubstr("was given 0"));
  EXPECT_THAT(bound("OMPI_COMM_WORLD_LOCAL_RANK=1 CUDA_VISIBLE_DEVICES=3"),
              HasSubstr("was given 1"));
  ok("printf '%s-gpu%s\\n' other 0 other 1 $(hostname) 2 $(hostname) 3 >gpus");
  EXPECT_EQ(bound("PMI_LOCAL_RANK=1 CUDA_VISIBLE_DEVICES=0,1 PBS_GPUFILE=gpus"), "3\n");
  EXPECT_THAT(bound("PMI_LOCAL_RANK=2"), HasSubstr("more ranks"));
  EXPECT_THAT(bound(""), HasSubstr("which local rank"));
}

TEST_F(Local, ACrashIsNamedAndItsPointHasALog) {
  submit("command: [sh, -c, 'echo with {{n}}; kill -SEGV $$']\nlaunch: once\nsweep: {n: [1, 2]}",
         "");
  EXPECT_THAT(ok("gpubatch status run"), HasSubstr("status 139, as after a segmentation fault"));
  const std::string log = ok("gpubatch logs run/point-1");
  EXPECT_THAT(log, HasSubstr("\nwith 2\n"));
  EXPECT_THAT(log, Not(HasSubstr("with 1")));
  EXPECT_THAT(run("mkdir run/other; gpubatch cancel run/other/").err,
              HasSubstr("part of the run run\n"));
}

TEST_F(Local, RefusesWhatIsNoRun) {
  EXPECT_THAT(run("gpubatch status .").err, HasSubstr("not a run's folder"));
  folder.write("run/run.json", R"({"format": 2})");
  EXPECT_THAT(run("gpubatch logs run").err, HasSubstr("has format 2"));
  folder.write("run/run.json", "{");
  EXPECT_THAT(run("gpubatch cancel run").err, HasSubstr("damaged"));
}

}  // namespace
}  // namespace gpubatch::test
