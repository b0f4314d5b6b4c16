// Signals on their way from Slurm to a command, under both of its rules, and what srun gives a
// rank.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class LoneSrun : public JobTest {
 protected:
  LoneSrun() {
    preamble = fmt::format(
        "export GPUBATCH_SITE=slurm SLURM_JOB_ID=77 PATH=$PWD/bin:'{0}/lone':'{0}':$PATH",
        source_path("tests/batch/stand-ins"));
    install("sbatch", "echo 77");
    install("scontrol", "echo \"$@\" >>~/asked");
    folder.write("pyxis.yaml", "extends: slurm\ncontainer_runtime: pyxis");
    folder.write("image.sif", "");
  }

  void enqueue(const std::string& job, const std::string& site) {
    folder.write("job.yaml", job);
    ok("rm -rf run asked; gpubatch submit job.yaml --run-dir run --site " + site);
  }

  /// Runs the script, and signals it alone once `files` are there. Gives its exit status.
  int signal_script(const std::string& signal, const std::string& files) {
    return run(fmt::format(
                   "run/job.sh >>run/job.log 2>&1 & until ls {} >/dev/null; do kill -0 $! || "
                   "exit; sleep 0.05; done; kill -{} $!; wait $!",
                   files, signal))
        .status;
  }
};

class Signals : public LoneSrun, public ::testing::WithParamInterface<std::string> {
 protected:
  Signals() {
    preamble += " SIGNALS=" + GetParam();
    folder.write("own.yaml", "extends: slurm\ntemplate: own.mustache");
    folder.write("own.mustache", "#!/bin/bash\n{{> begin}}\n{{> work}}\necho $? >after; exit 75\n");
  }

  const std::string saves = R"(command: [bash, -c, 'trap "warned=1" USR1; touch ready-$SLURM_PROCID;
  until ((warned || SECONDS > 200)); do sleep 0.05; done; ((warned)) && touch saved-$SLURM_PROCID && exit 75']
max_restarts: 1
resources: {nodes: 2}
)";
};

INSTANTIATE_TEST_SUITE_P(Rules, Signals, ::testing::Values("tasks", "all"),
                         [](const auto& rule) { return rule.param; });

TEST_P(Signals, TheWarningReachesEveryRank) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"launch: torch", "slurm"},
      {"container: {image: image.sif}", "slurm"},
      {"launch: torch\ncontainer: {image: 'ubuntu:24.04'}", "pyxis.yaml"},
      {"", "own.yaml"}};
  for (const auto& item : cases) {
    enqueue(saves + item.first, item.second);
    EXPECT_EQ(signal_script("USR1", "run/ready-{0,1}"), 75) << folder.read("run/job.log");
    EXPECT_EQ(ok("cat asked; ls run/saved-*"), "requeue 77\nrun/saved-0\nrun/saved-1\n")
        << item.first;
  }
  EXPECT_EQ(folder.read("run/after"), "75\n") << "the template's own last line";
}

TEST_P(Signals, TheWalltimeEndsEveryRankAndIsRetried) {
  const std::string job = R"(command: [bash, -c, 'trap "touch ended-$SLURM_PROCID; exit 1" TERM;
  echo "*** JOB 77 CANCELLED DUE TO TIME LIMIT ***"; touch ready-$SLURM_PROCID;
  until ((SECONDS > 200)); do sleep 0.05; done']
retries: 1
)";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"launch: once", "slurm"},
      {"", "slurm"},
      {"container: {image: a}", "pyxis.yaml"},
      {"", "own.yaml"}};
  for (const auto& item : cases) {
    enqueue(job + item.first, item.second);
    EXPECT_EQ(signal_script("TERM", "run/ready-*"), 143) << folder.read("run/job.log");
    EXPECT_EQ(ok("cat asked; ls run/ended-* | wc -l"), "requeue 77\n1\n") << item.first;
    EXPECT_THAT(read_json("run/record.json")["error"].dump(), HasSubstr("TIMEOUT"));
  }
}

TEST_F(LoneSrun, RanksMeetAtRankZeroWhereverThatIs) {
  if (run("unshare --map-current-user --keep-caps --uts hostname far").status != 0)
    GTEST_SKIP() << "no process may have a host name of its own";
  const std::string job =
      "command: [sh, -c, 'echo $MASTER_ADDR $0 >seen-$RANK', '{{master_addr}}']\nlaunch: torch\n"
      "resources: {nodes: 2}\n";
  for (const std::string site : {"slurm", "pyxis.yaml"}) {
    enqueue(job + (site == "slurm" ? "" : "container: {image: a}"), site);
    EXPECT_EQ(ok("RANK_0_HOST=far run/job.sh >log && cat run/seen-[01]"), "far far\nfar far\n");
  }
  enqueue(job + "env: {MASTER_ADDR: own}", "slurm");
  EXPECT_EQ(ok("RANK_0_HOST=far run/job.sh >log && cat run/seen-1"), "own own\n");
}

TEST_F(LoneSrun, PyxisIsAskedForTheCudaDriver) {
  enqueue(
      "command: [sh, -c, 'echo $NVIDIA_VISIBLE_DEVICES $NVIDIA_DRIVER_CAPABILITIES >seen']\n"
      "container: {image: 'python:3.12'}\nresources: {gpus_per_node: 1}",
      "pyxis.yaml");
  EXPECT_EQ(ok("env -u NVIDIA_DRIVER_CAPABILITIES run/job.sh >log && cat run/seen"), "all all\n");
}

}  // namespace
}  // namespace gpubatch::test
