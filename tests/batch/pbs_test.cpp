// PBS and Torque: scripts run by a stand-in for qsub, and agreement with a real OpenPBS's words.

#include <fstream>

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class Qsub : public JobTest {
 protected:
  Qsub() {
    preamble = fmt::format("PATH=$PWD/bin:'{}':$PATH", source_path("tests/batch/stand-ins"));
  }

  /// A run that was queued as `id` and has done nothing.
  void queue(const std::string& id, const std::string& arguments) {
    install("qsub", "echo 'A notice from the site'; echo '" + id + "'");
    folder.write("job.yaml", "command: [/bin/true]\n");
    ok("rm -rf run; gpubatch submit job.yaml --run-dir run " + arguments);
  }

  static std::string transcript(const std::string& name) {
    return source_path("tests/batch/openpbs/" + name);
  }

  /// A command that prints a transcript of qstat, as if its job were 98 and that of the folder
  /// "run".
  static std::string replay(const std::string& name) {
    return R"(sed "s|/home/user1/w|$(pwd -P)/run|; /^\s*\"[0-9]*\.pbs01\"/s/[0-9]\+/98/" )" +
           transcript("qstat-" + name + ".json");
  }

  /// Each group of directives in the transcript, and whether qsub took it.
  static std::map<std::string, bool> qsub_verdicts() {
    std::map<std::string, bool> verdicts;
    std::ifstream file(transcript("directives.txt"));
    std::string group;
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with("#PBS ")) group += (group.empty() ? "" : "\n") + line.substr(5);
      if (line.starts_with("  [exit "))
        verdicts[std::exchange(group, "")] = line.starts_with("  [exit 0]");
    }
    return verdicts;
  }
};

TEST_F(Qsub, TwoNodesGiveTheRightResult) {
  for (const std::string site : {"pbs", "torque"}) {
    const Outcome outcome =
        submit(cov_job() + "resources: {nodes: 2, ranks_per_node: 2}", "--site " + site);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    expect_right_covariance("run", 4);
    EXPECT_THAT(ok("gpubatch logs run"), HasSubstr("nodes: 127.0.0.2 127.0.0.3\n"));
  }
}

TEST_F(Qsub, CheckSendsAJobToEachNode) {
  const std::string job = source_path("jobs/regression/stats-numacc3.yaml");
  EXPECT_EQ(check(job + " --site pbs --each-node 'gpu[09-10]'", 0),
            "stats-numacc3 on gpu09: pass\nstats-numacc3 on gpu10: pass\n");
  EXPECT_THAT(folder.read("check/stats-numacc3@gpu10/job.sh"), HasSubstr("select=1:host=gpu10:"));
}

TEST_F(Qsub, CheckKeepsToItsShareOfTheQueueAndLeavesItEmpty) {
  folder.write("job.yaml", "command: [/bin/true]");
  ok("mkdir queue");
  EXPECT_EQ(check("job.yaml --site torque --each-node a,b --parallel 1 --timeout 1s", 3),
            "job on a: timeout\njob on b: timeout\n");
  EXPECT_THAT(problems(0), HasSubstr("still queued"));
  EXPECT_THAT(problems(1), HasSubstr("not yet submitted"));
  EXPECT_EQ(ok("ls queue"), "");

  install("qdel", "exit 1");
  check("job.yaml --site torque --timeout 1s", 3);
  EXPECT_THAT(problems(0), HasSubstr("try gpubatch cancel check/job"));
}

TEST_F(Qsub, CtrlCDuringASubmissionLosesNoJob) {
  folder.write("job.yaml", "command: [/bin/true]");
  // As from a terminal, the signal goes to qsub too. The job is queued, and its id not yet printed.
  install("qsub", fmt::format("id=$('{}' \"$@\"); kill -INT $PPID $$; echo $id",
                              source_path("tests/batch/stand-ins/qsub")));
  ok("mkdir queue");
  EXPECT_EQ(check("job.yaml --site torque --each-node a,b; exit $?", 130),
            "job on a: cancelled\njob on b: cancelled\n");
  EXPECT_EQ(ok("ls queue; wc -l <submitted"), "1\n");
}

TEST_F(Qsub, JobTotalsGiveTheRightResult) {
  folder.write("totals.yaml", "dialect: pbs-totals");
  const Outcome outcome =
      submit(cov_job() + "resources: {ranks_per_node: 2}", "--site totals.yaml");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  expect_right_covariance("run", 2);
}

TEST_F(Qsub, OtherNodesGetTheJobsVariablesButNotTheFirstNodesGpus) {
  // Open MPI 5's mpirun sometimes never ends if ranks on other nodes exit at once.
  const Outcome outcome = submit(
      "command: [sh, -c, 'echo $V $OMP_NUM_THREADS $CUDA_VISIBLE_DEVICES "
      ">$GPUBATCH_RUN_DIR/seen-$PMIX_RANK$PMI_RANK; sleep 0.5']\n"
      "env: {V: a b}\nsetup: ['export CUDA_VISIBLE_DEVICES=GPU-aa,GPU-bb']\n"
      "resources: {nodes: 2, gpus_per_node: 2, cpus_per_rank: 3}",
      "--site pbs");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(ok("cat run/seen-[23]"), "a b 3 0\na b 3 1\n");
}

TEST_F(Qsub, TorqueRanksTakeTheGpusOfTheGpuFile) {
  const std::string resources = "resources: {gpus_per_node: 2}\n";
  ASSERT_EQ(submit(gpu_report_job + resources, "--site torque").status, 0);
  EXPECT_EQ(ok("cat run/gpu-[01]"), "2\n3\n");
  ASSERT_EQ(submit(gpu_report_job + resources + "launch: once", "--site torque").status, 0);
  EXPECT_EQ(ok("cat run/gpu-"), "2,3\n");
  ok("touch cgroups");
  ASSERT_EQ(submit(gpu_report_job + resources, "--site torque").status, 0);
  EXPECT_EQ(ok("cat run/gpu-[01]"), "0\n1\n") << "CUDA counts only the GPUs that it may open";
}

TEST_F(Qsub, ArraysRunEachPointInItsFolder) {
  folder.write(
      "job.yaml",
      "command: [sh, -c, 'echo said $0', '{{word}}']\nlaunch: once\nsweep: {word: [a, b]}");
  for (const std::string site : {"pbs", "torque"}) {
    ok(fmt::format("gpubatch submit job.yaml --wait --site {0} --run-dir \"{0}'s #1 %j\"", site));
    EXPECT_THAT(folder.read(site + "'s #1 %j/point-1/job.log"), HasSubstr("said b\n"));
    ok(fmt::format("rm -rf runs; gpubatch render job.yaml --site {} >job.sh && qsub job.sh", site));
    EXPECT_EQ(read_json("runs/job-7/point-1/record.json")["status"], "complete");
  }
}

TEST_F(Qsub, LogsGrowLiveAndResultsHaveTheUsersMode) {
  folder.write("job.yaml", "command: [sh, -c, 'echo early; cp job.log seen']\nlaunch: once");
  for (const std::string place : {"pbs --run-dir a", "torque --run-dir b", "pbs --run-dir josé"}) {
    const std::string run_folder = place.substr(place.rfind(' ') + 1);
    ok("umask 027; gpubatch submit job.yaml --wait --site " + place);
    EXPECT_THAT(folder.read(run_folder + "/seen"), HasSubstr("early\n"));
    EXPECT_EQ(ok("stat -c %a " + run_folder + "/record.json"), "640\n");
  }
}

TEST_F(Qsub, ARankThatStopsFirstLetsThoseOnOtherNodesSave) {
  EXPECT_EQ(submit(uneven_ranks_job(75) + "resources: {nodes: 2}", "--site pbs").status, 75);
  EXPECT_TRUE(std::filesystem::exists(folder / "run/saved"));
}

TEST_F(Qsub, TakesTheNamesThatOpenPbsTakes) {
  size_t names = 0;
  for (const auto& verdict : qsub_verdicts()) {
    if (!verdict.first.starts_with("-N ")) continue;
    folder.write("job.yaml", Json{{"name", verdict.first.substr(3)}, {"command", {"a"}}}.dump());
    EXPECT_EQ(run("gpubatch render job.yaml --site pbs").status == 0, verdict.second)
        << verdict.first;
    ++names;
  }
  EXPECT_GT(names, 15);
}

TEST_F(Qsub, WritesDirectivesThatOpenPbsTook) {
  const auto verdicts = qsub_verdicts();
  const std::string script = render(
      "command: [a]\nsweep: {n: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}\nmax_parallel: 2\nresources: "
      "{nodes: 2, "
      "ranks_per_node: 2, cpus_per_rank: 2, exclusive: true, walltime: 2-00:00:00, account: my "
      "project}",
      "--site pbs");
  EXPECT_TRUE(verdicts.at("-l select=2:ncpus=4:mpiprocs=2:ompthreads=2\n-l place=scatter:excl"));
  EXPECT_THAT(script,
              HasSubstr("select=2:ncpus=4:mpiprocs=2:ompthreads=2\n#PBS -l place=scatter:excl\n"));
  for (const std::string line : {"-l walltime=48:00:00", "-J 0-9%2", "-A \"my project\""}) {
    EXPECT_TRUE(verdicts.at(line));
    EXPECT_THAT(script, HasSubstr("#PBS " + line + '\n'));
  }
  // qsub stops reading at the first command.
  EXPECT_LT(script.rfind("\n#PBS"), script.find("\n\n"));

  EXPECT_FALSE(verdicts.at("-l select=1:ncpus=1\n-l mem=2gb"));
  EXPECT_FALSE(verdicts.at("-J 0-3\n-r n"));
  for (const std::string line :
       {"-l mem=2gb", "-l nodes=1:ppn=1", "-r n", "-m a # a comment", "-M it's"}) {
    EXPECT_THAT(refusal("command: [/bin/true]\nsweep: {n: [1, 2]}\ndirectives: [\"" + line + "\"]",
                        "--site pbs"),
                HasSubstr("job.yaml:3:14: "));
  }
}

TEST_F(Qsub, ReadsEveryStateOfOpenPbs) {
  queue("98.pbs01", "--site pbs");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"held", "queued"},
      {"queued-cannot-run", "queued"},
      {"running", "running"},
      {"failed", "failed"},
      {"walltime-exceeded", "failed"},
      {"killed-by-qsig-usr1", "failed"},
      {"deleted-while-queued", "cancelled"},
      {"deleted-while-running", "cancelled"},
      {"dependency-failed", "cancelled"},
      {"finished", "lost"},  // Status 0 is no success without a record.
  };
  for (const auto& item : cases) {
    install("qstat", replay(item.first));
    EXPECT_EQ(status()["state"], item.second) << item.first;
  }
  install("qstat", fmt::format("echo >>looks; (($(wc -l <looks) < 3)) && exec {}; {}",
                               replay("queued-cannot-run"), replay("failed")));
  const Outcome waited = run("gpubatch status --wait run");
  EXPECT_EQ(waited.status, 3);
  EXPECT_THAT(waited.err, ::testing::MatchesRegex("run is queued: [^\n]*Insufficient[^\n]*\n"));
  install("qstat", replay("running") + R"( | sed 's|/var/mail|a"b\\q|')");
  EXPECT_EQ(status()["state"], "running") << "invalid JSON";
  install("qstat", fmt::format("[[ $1 != -x ]] && exec {}; sed -n 's/^.stderr. //p' {} >&2",
                               replay("held"), transcript("history-disabled.txt")));
  EXPECT_EQ(status()["state"], "queued") << "no history";
  for (const std::string words : {"Job has finished, use", "Unknown Job Id"}) {
    install("qstat", fmt::format("grep -m1 '{}' {} | sed s/9999/98/ >&2; exit 35", words,
                                 transcript("finished-unknown.txt")));
    EXPECT_EQ(status()["reason"], "it left the queue without starting");
  }
  install("qstat", "echo 'cannot connect to server' >&2; exit 1");
  EXPECT_THAT(run("gpubatch status run").err, HasSubstr("cannot connect"));

  queue("108[].pbs01", "--site pbs --set 'sweep={n: [0, 1, 2]}'");
  install("qstat", "[[ $* == *-t* ]] && " + replay("array-subjobs"));
  EXPECT_EQ(status()["points"][1]["exit_status"], 1);
  EXPECT_EQ(status()["points"][2]["exit_status"], 2);
}

TEST_F(Qsub, EveryStateOfTheManualHasItsReason) {
  queue("98.pbs01", "--site pbs");
  const std::vector<std::array<std::string, 3>> cases{
      {"H Hold_Types=u", "queued", "held by its user"},
      {"H Hold_Types=o", "queued", "held by an operator"},
      {"H Hold_Types=s depend=afterok:7", "queued", "dependency afterok:7"},
      {"W Execution_Time=noon", "queued", "waiting until noon"},
      {"T", "queued", "in transit"},
      {"M", "queued", "moved"},
      {"S", "queued", "suspended"},
      {"U", "queued", "suspended"},
      {"E", "running", "exiting"},
      {"C exit_status=-11", "failed", "status -11"},
      {"F Exit_status=266", "failed", "USR1"},
  };
  for (const auto& item : cases) {
    install("qstat", "echo 'Job Id: 98.pbs01'; printf '    %s\\n' job_state=" + item[0]);
    const Json seen = status();
    EXPECT_EQ(seen["state"], item[1]) << item[0];
    EXPECT_THAT(seen["reason"].dump(), HasSubstr(item[2]));
  }
}

TEST_F(Qsub, TheCauseOfADeathOutlastsTheServersMemory) {
  queue("98.pbs01", "--site pbs");
  install("qstat", replay("walltime-exceeded"));
  ok("gpubatch status run && rm bin/qstat");
  EXPECT_EQ(status()["state"], "failed");
  EXPECT_THAT(status()["reason"].dump(), HasSubstr("exceeded resource walltime"));

  // Nobody asks in time, and the message is all that is left.
  ok("rm bin/qsub");
  folder.write("site.yaml", "extends: pbs\nsetup: ['spool=$(dirname \"$PBS_NODEFILE\")']");
  EXPECT_EQ(
      submit("command: ['true']\nsetup: ['echo \"=>> PBS: job killed: mem 9kb exceeded limit 8kb\" "
             ">>$spool/log', kill -TERM $$]",
             "--site site.yaml")
          .status,
      143);
  for (const std::string command : {"status", "logs", "report"}) {
    EXPECT_THAT(ok("gpubatch " + command + " run"), HasSubstr("mem 9kb exceeded limit 8kb"));
  }
  install("qsub", "echo 99.pbs01");
  ok("gpubatch resume run");
  EXPECT_EQ(status()["state"], "cancelled") << "that was an earlier job";
}

TEST_F(Qsub, ALaterJobWithTheSameIdIsLeftAlone) {
  queue("98.pbs01", "--site pbs");
  install("qstat", replay("running") + " | sed 's/ 2026/ 2099/; s|/run|/other|g'");
  install("qdel", "touch deleted");
  EXPECT_EQ(status()["state"], "lost");
  ok("gpubatch cancel run && [[ ! -e deleted ]]");
  // A hook has moved its log.
  install("qstat", replay("running") + " | sed 's/ 2026/ 2001/; s|/run|/other|g'");
  EXPECT_EQ(status()["state"], "running");
  install(
      "qstat",
      R"sh(printf 'Job Id: 98\n    job_state = R\n    Output_Path = a:%s/r\n\tun/x\n' "$(pwd -P)")sh");
  EXPECT_EQ(status()["state"], "running") << "a line that Torque has folded";
}

TEST_F(Qsub, ACachingQstatHidesNothing) {
  const std::string unknown = "echo 'qstat: Unknown Job Id 98.pbs01'; exit 153";
  queue("98.pbs01", "--site pbs");
  install("qstat", "[[ $QSCACHE_BYPASS ]] && exec " + replay("running") + "; " + unknown);
  EXPECT_EQ(status()["state"], "running");
  queue("108[].pbs01", "--site pbs --set 'sweep={n: [0, 1, 2]}'");
  install("qstat", replay("array-subjobs") + "; " + unknown);
  EXPECT_EQ(status()["points"][2]["exit_status"], 2);

  install("qdel", "echo \"$@\" >deleted");
  for (const std::string& qstat : {unknown, std::string("echo 'no route to the server'; exit 1")}) {
    queue("98.pbs01", "--site pbs");
    install("qstat", qstat);
    EXPECT_EQ(ok("rm -f deleted; gpubatch cancel run; cat deleted"), "98.pbs01\n");
    EXPECT_EQ(status()["state"], "cancelled");
  }
  queue("98.pbs01", "--site pbs");
  EXPECT_THAT(run("gpubatch status run").err, HasSubstr("no route"));
  ok("rm bin/qstat bin/qdel");
  EXPECT_THAT(run("gpubatch cancel run").err, HasSubstr("has ended already"));
  EXPECT_EQ(status()["reason"], "it left the queue without starting");
}

TEST_F(Qsub, AJobIsFoundAfterQsubLosesItsAnswer) {
  install("qsub", "echo 'qsub: End of File' >&2; exit 1");
  install("qselect", "echo 4.server; echo 5.server");
  install(
      "qstat",
      R"(printf 'Job Id: %s\n    job_state = Q\n    Submit_arguments = %s\n' 4.server other.sh 5.server "$(pwd -P)/run/job.sh")");
  folder.write("job.yaml", "command: [/bin/true]");
  EXPECT_THAT(run("gpubatch submit job.yaml --site pbs --run-dir run").err,
              HasSubstr("as job 5.server"));
}

TEST_F(Qsub, DependsOnWholeArraysAndCancels) {
  install("qdel", "echo \"$@\" >deleted");
  queue("9[].server", "--site pbs --set 'sweep={n: [0, 1]}'");
  install("qstat", "printf 'Job Id: 9[].server\\n    job_state = Q\\n'");
  EXPECT_THAT(ok("gpubatch render job.yaml --site pbs --after run"),
              HasSubstr("-W depend=afterok:9[].server\n"));

  queue("9[].server", "--site torque --set 'sweep={n: [0, 1]}'");
  install("qstat",
          R"([[ $* != *-x* ]] && printf 'Job Id: 9[%s].server\n    job_state = %s\n' 0 R 1 Q)");
  EXPECT_EQ(status()["points"][0]["state"], "running");
  EXPECT_EQ(status()["points"][1]["state"], "queued");
  EXPECT_THAT(ok("gpubatch render job.yaml --site torque --after run"),
              HasSubstr("-W depend=afterokarray:9[].server\n"));
  EXPECT_THAT(run("gpubatch render job.yaml --site slurm --after run").err,
              HasSubstr("cannot wait"));
  ok("gpubatch cancel run");
  EXPECT_EQ(folder.read("deleted"), "9[].server\n");
  EXPECT_EQ(status()["state"], "cancelled");
}

TEST_F(Qsub, ASweepThatIsPartlyRefusedIsTakenBack) {
  install("qsub",
          "[[ $1 == *job-0.sh ]] && exec echo 5.server; echo 'qsub: Unknown queue' >&2; exit 170");
  install("qdel", "echo \"$@\" >deleted");
  const Outcome outcome =
      submit("command: [/bin/true]\nsweep: {resources.queue: [a, b]}", "--site pbs");
  EXPECT_THAT(outcome.err, HasSubstr("Unknown queue"));
  EXPECT_EQ(folder.read("deleted"), "5.server\n");
  EXPECT_FALSE(std::filesystem::exists(folder / "run"));
}

}  // namespace
}  // namespace gpubatch::test
