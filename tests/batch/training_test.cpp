// What a command's processes are told, and the surroundings that they start in.

#include "batch/site_test.hpp"

namespace gpubatch::test {
namespace {

class Training : public SiteTest {
 protected:
  /// Open MPI 5's mpirun sometimes never ends if ranks on other nodes exit at once.
  static std::string writes(const std::string& text, const std::string& file,
                            const std::string& arguments = "") {
    return fmt::format("command: [bash, -c, 'echo {} >$GPUBATCH_RUN_DIR/{}; sleep 0.3'{}]\n", text,
                       file, arguments);
  }
};

INSTANTIATE_TEST_SUITE_P(Sites, Training, every_site, name_of_site);

TEST_P(Training, TorchHasItsVariablesAndWhatSetupExportedOnEveryNode) {
  // As with a venv, the job's program hides one of the system's.
  install("in-venv", "echo venv");
  complete(writes("$RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $NODE_RANK $(sort) \"$V\" "
                  "$CUDA_VISIBLE_DEVICES $MASTER_ADDR $MASTER_PORT",
                  "seen-$RANK") +
           "launch: torch\nresources: {nodes: 2, gpus_per_node: 2}\n"
           "setup: ['mkdir venv; cp ../bin/in-venv venv/sort', 'export PATH=$PWD/venv:$PATH V=\"a; "
           " b\"']");
  const std::string gpus = GetParam() == "torque" ? "2,3" : "0,1";
  const std::string other_gpus = GetParam() == "local" ? "2,3" : gpus;
  EXPECT_EQ(ok("cat run/seen-[0-3] | rev | cut -d ' ' -f 3- | rev"),
            fmt::format("0 4 0 2 0 venv a;  b {0}\n1 4 1 2 0 venv a;  b {0}\n"
                        "2 4 0 2 1 venv a;  b {1}\n3 4 1 2 1 venv a;  b {1}\n",
                        gpus, other_gpus));
  EXPECT_THAT(ok("awk '{print $(NF - 1), $NF}' run/seen-[0-3] | uniq"),
              ::testing::MatchesRegex("[-.a-zA-Z0-9]+ [23][0-9]{4}\n"));
}

TEST_P(Training, PerNodeFillsItsPlaceholders) {
  complete(writes("$@ $MASTER_ADDR:$MASTER_PORT", "seen-$NODE_RANK",
                  ", sh, '{{nodes}}x{{ranks_per_node}}', '--rank={{node_rank}}', "
                  "'{{master_addr}}:{{master_port}}'") +
           "launch: per_node\nresources: {nodes: 2, ranks_per_node: 3}");
  EXPECT_EQ(ok("awk '{print $1, $2, $3 == $4}' run/seen-*"), "2x3 --rank=0 1\n2x3 --rank=1 1\n");
}

TEST_P(Training, EachPointOfAPackIsAWorldOfOne) {
  // Both run at once, so they cannot have one port in turn.
  complete(R"(
command: [sh, -c, 'echo $RANK $WORLD_SIZE $LOCAL_RANK $0 $CUDA_VISIBLE_DEVICES >seen;
  echo $MASTER_PORT >port; until [ -s ../point-0/port -a -s ../point-1/port ]; do sleep 0.05; done',
  '{{nodes}}x{{ranks_per_node}}@{{master_addr}}']
launch: torch
repeat: 2
pack: {at_once: 2}
resources: {gpus_per_node: 2}
)");
  EXPECT_THAT(ok("sort run/point-*/seen"),
              ::testing::MatchesRegex("0 1 0 1x1@127.0.0.1 [02]\n0 1 0 1x1@127.0.0.1 [13]\n"));
  EXPECT_NE(folder.read("run/point-0/port"), folder.read("run/point-1/port"));
}

TEST_P(Training, ASnapshotIsWhatRunsInAnyWorkdir) {
  ok("mkdir -p src/deep cases/a cases/b; echo old >src/deep/text");
  folder.write("train.sh", "#!/bin/sh\necho $(cat $1) ${PWD##*/} >$GPUBATCH_RUN_DIR/seen");
  folder.write("first.yaml",
               "command: [sh, -c, 'until [ -e ../go ]; do sleep 0.05; done']\nlaunch: once");
  const std::string kept = "snapshot: ['*.sh', src/]\n";
  folder.write("plain.yaml",
               kept + "command: [./train.sh, '${GPUBATCH_JOB_DIR}/src/deep/text']\nworkdir: .");
  ok("chmod +x train.sh; gpubatch submit first.yaml --run-dir first && "
     "gpubatch submit plain.yaml --run-dir plain --after first");
  enqueue(kept +
              "steps:\n"
              "  here: {command: [sh, -c, '. ./train.sh', sh, src/deep/text], repeat: 2, launch: "
              "once}\n"
              "  there: {command: [sh, ../../train.sh, ../../src/deep/text], workdir: "
              "'cases/{{c}}', sweep: {c: [a, b]}, pack: true}",
          "--after first");
  ok("echo 'exit 1' >train.sh; rm -r src; touch go");
  ASSERT_EQ(finish(), 0) << ok("gpubatch logs run");
  ASSERT_EQ(finish("plain"), 0);
  EXPECT_EQ(ok("cat run/*/point-*/seen"), "old point-0\nold point-1\nold a\nold b\n");
  EXPECT_EQ(folder.read("plain/seen"), "old " + folder.path().filename().string() + '\n');
}

TEST_P(Training, ApptainerGetsTheGpusAndTheFolders) {
  ok(fmt::format("touch train.sif; mkdir -p bin data; ln -s '{}' bin",
                 source_path("tests/batch/stand-ins/apptainer")));
  complete(writes("$CONTAINER $CUDA_VISIBLE_DEVICES", "seen") +
               "container: {image: train.sif, bind: [data, 'data:/in:ro']}\nresources: "
               "{gpus_per_node: 1}\n"
               "repeat: 2\nsetup: ['PATH=$GPUBATCH_JOB_DIR/bin:$PATH']",
           GetParam() == "pbs" ? "--set pack=true" : "");
  EXPECT_THAT(folder.read("run/point-1/seen"),
              ::testing::StartsWith(fmt::format(
                  "gpus {0} {0}/run {0}/data {0}/data:/in:ro {0}/train.sif ", real_path())));
}

class Pyxis : public JobTest {
 protected:
  void SetUp() override {
    use_slurm();
    folder.write("site.yaml", "extends: slurm\ncontainer_runtime: pyxis");
    ok(fmt::format("mkdir bin; ln -s '{}' bin/srun",
                   source_path("tests/batch/stand-ins/pyxis-srun")));
  }

  const std::string job =
      "container: {image: 'nvcr.io#nvidia/pytorch:25.01'}\nresources: {nodes: 2, gpus_per_node: "
      "2}\n";
};

TEST_F(Pyxis, RanksGetTheirVariablesWithoutGpubatchInTheImage) {
  Outcome outcome = submit(job +
                               "launch: torch\nworkdir: bin\ncommand: [sh, -c, 'echo $0 "
                               "$WORLD_SIZE $LOCAL_RANK $CUDA_VISIBLE_DEVICES $PWD "
                               "$CONTAINER >$GPUBATCH_RUN_DIR/seen-$RANK', '{{node_rank}}']",
                           "--site site.yaml");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(folder.read("run/seen-3"),
            fmt::format("1 4 1 0,1 {0}/bin {0}:{0},{0}/run:{0}/run,{0}/bin:{0}/bin "
                        "nvcr.io#nvidia/pytorch:25.01\n",
                        std::filesystem::canonical(folder.path()).string()));

  outcome = submit(job +
                       "command: [sh, -c, '[ $SLURM_PROCID = 0 ] || sleep 1; echo "
                       "$CUDA_VISIBLE_DEVICES >gpu-$SLURM_PROCID; exit 75']",
                   "--site site.yaml");
  EXPECT_EQ(outcome.status, 75) << outcome.err;
  EXPECT_EQ(ok("cat run/gpu-[0-3]"), "0\n1\n0\n1\n");
  EXPECT_EQ(
      submit(job + "command: [sh, -c, 'echo >>starts; exit 9']\nlaunch: once", "--site site.yaml")
          .status,
      9);
  EXPECT_EQ(folder.read("run/starts"), "\n");
  EXPECT_THAT(refusal(job + "command: [a]\nrepeat: 2\npack: true", "--site site.yaml"),
              HasSubstr("use Apptainer"));
}

using Command = JobTest;

TEST_F(Command, JobsOnOneNodeGetDifferentPorts) {
  folder.write(
      "job.yaml",
      "launch: torch\nworkdir: .\ncommand: [sh, -c, 'echo $MASTER_PORT >>ports; [ -e held ] || "
      "{ touch held; until [ $(wc -l <ports) = 2 ]; do sleep 0.05; done; }']");
  ok("for run in a b; do gpubatch submit job.yaml --site local --run-dir $run; done; "
     "gpubatch status --wait a && gpubatch status --wait b");
  EXPECT_EQ(ok("sort -u ports | wc -l"), "2\n");
  ok("gpubatch submit job.yaml --site local --set env.MASTER_PORT=7 --wait");
  EXPECT_EQ(ok("tail -n 1 ports"), "7\n");
}

TEST_F(Command, AnOwnWorkloadRunsFromItsSnapshot) {
  folder.write("first.yaml",
               "command: [sh, -c, 'until [ -e ../go ]; do sleep 0.05; done']\nlaunch: once");
  folder.write("gpubatch-own", "#!/bin/sh\nexec gpubatch pi \"$@\"\n");
  folder.write("job.yaml",
               "workload: ./gpubatch-own\noptions: {samples: 1000, device: cpu}\n"
               "snapshot: [gpubatch-own]\nsteps: {plain: {}, packed: {repeat: 2, pack: true}}");
  ok("chmod +x gpubatch-own; gpubatch submit first.yaml --site local --run-dir first && "
     "gpubatch submit job.yaml --site local --run-dir run --after first");
  ok("rm gpubatch-own; touch go; gpubatch status --wait run");
  EXPECT_EQ(read_json("run/packed/point-1/record.json")["result"]["samples"], 1000);
}

TEST_F(Command, AFileThatWillNotBeFoundDrawsAHint) {
  folder.write("train.py", "");
  const auto warnings = [&](const std::string& job) {
    folder.write("job.yaml", job);
    return run("gpubatch render job.yaml --site local 2>&1 >/dev/null | grep -v 'only to read'")
        .out;
  };
  EXPECT_THAT(warnings("command: [python3, train.py]"),
              HasSubstr("job.yaml:1:20: train.py lies beside the job file"));
  EXPECT_THAT(warnings("command: [sh, -c, 'true; python3 \"train.py\"']"),
              HasSubstr("add snapshot: [train.py]"));
  for (const std::string command : {"[sh, -c, 'python3 train.py']", "[python3, -m, train]"}) {
    EXPECT_THAT(warnings("snapshot: [train.py]\nworkdir: .\ncommand: " + command),
                HasSubstr("not its snapshot"));
  }
  for (const std::string cure :
       {"snapshot: [train.py]", "workdir: .", "setup: ['cp \"$GPUBATCH_JOB_DIR/train.py\" .']"}) {
    EXPECT_EQ(warnings("command: [python3, train.py]\n" + cure), "") << cure;
  }
}

TEST_F(Command, RefusesSurroundingsThatCannotBeHad) {
  ok("mkdir -p big a/src b/src; truncate -s 2G big/data; touch job.log");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"snapshot: [absent.py]", "2:12: no file matches"},
      {"snapshot: [big]", "at most 20000 files and 1 GiB"},
      {"snapshot: [.]", "name the parts to keep"},
      {"snapshot: [job.log]", "has its own job.log"},
      {"workdir: absent", "is not a folder"},
      {"container: {image: absent.sif}", "absent.sif does not exist"},
      {"container: {image: 'docker://a', bind: ['/a,b']}", "cannot mount"},
      {"container: {image: 'docker://a', bind: ['/a:b']}", "expected PATH"},
      {"launch: torch\nenv: {R: '{{node_rank}}'}", "has $NODE_RANK already"},
      {"launch: torch\nsweep: {a: ['@NODE_RANK@']}", "cannot be text"},
      {"launch: torch\nrepeat: 2\npack: true\nresources: {gpus_per_node: 4}",
       "set pack.at_once to 4"},
      {"workdir: ${steps.a}/b", "only a file with steps"},
  };
  for (const auto& item : cases)
    EXPECT_THAT(refusal("command: [/bin/true]\n" + item.first), HasSubstr(item.second));
  EXPECT_THAT(refusal("workload: pi\nworkdir: ."), HasSubstr("does not go with 'workload'"));
}

}  // namespace
}  // namespace gpubatch::test
