// Pipelines.

#include "batch/site_test.hpp"

namespace gpubatch::test {
namespace {

class Steps : public SiteTest {};

INSTANTIATE_TEST_SUITE_P(Sites, Steps, every_site, name_of_site);

TEST_P(Steps, EachReadsWhatThoseBeforeItMade) {
  complete(R"(
resources: {walltime: 1h}
options: {device: cpu}
launch: once
steps:
  show:
    after: sum
    command: [sh, -c, 'cd /; echo $0 $MADE $(cat ${steps.sum}/record.json | grep -c complete) >$GPUBATCH_RUN_DIR/seen', '${steps.sum}']
    env: {MADE: '${steps.make}/point-0'}
  make: {workload: generate, options: {shape: 10x4, dtype: int8, output: x.npy}, sweep: {fill: [1, 2]}}
  sum: {after: [make], workload: stats, inputs: ["${steps.make}/point-*/x.npy"], resources: {ranks_per_node: 2}}
)");
  const Json record = read_json("run/sum/record.json");
  EXPECT_EQ(record["result"]["sum"], 120);
  EXPECT_EQ(record["ranks"].size(), 2);
  EXPECT_TRUE(record["options"].contains("time-limit"));
  EXPECT_EQ(folder.read("run/show/seen"),
            fmt::format("{0}/sum {0}/make/point-0 1\n", real_path("/run")));
  EXPECT_THAT(ok("gpubatch report run"),
              ::testing::ContainsRegex("^run/make: .*\nrun/sum: .*\nrun/show: "));
}

TEST_P(Steps, ResumeRedoesWhatDidNotCompleteAndWhatDependsOnIt) {
  enqueue(R"(
command: [sh, -c, 'echo >>starts; echo said $CODE; exit $CODE']
launch: once
env: {CODE: 0}
steps: {a: {}, b: {after: a, env: {CODE: 7}}, c: {after: b}, d: {after: a}}
)");
  EXPECT_EQ(finish(), 7);
  EXPECT_EQ(states(), "complete failed cancelled complete");
  EXPECT_THAT(status()["steps"][2]["reason"].dump(), HasSubstr("which it waited for"));
  EXPECT_THAT(ok("gpubatch logs run --failed"),
              ::testing::AllOf(HasSubstr("run/b/job.log"), Not(HasSubstr("said 0"))));
  EXPECT_THAT(run("gpubatch resume run/c").err, HasSubstr("would never start"));

  const std::string starts = "for step in a b c d; do wc -l <run/$step/starts; done | xargs";
  ok("mv run moved; gpubatch resume moved --set steps.b.env.CODE=0");
  EXPECT_EQ(finish("moved"), 0);
  EXPECT_EQ(ok("mv moved run; " + starts), "1 2 1 1\n");
  ok("rm run/b/record.json; gpubatch resume run");
  EXPECT_EQ(finish(), 0);
  EXPECT_EQ(ok(starts), "1 3 2 1\n");
}

TEST_P(Steps, CancelTakesTheWhole) {
  enqueue("command: [sleep, 200]\nlaunch: once\nsteps: {a: {}, b: {after: a, repeat: 2}}");
  folder.write("next.yaml", "command: [touch, started]\nlaunch: once");
  ok("gpubatch submit next.yaml --after run --run-dir next");
  EXPECT_THAT(run("gpubatch resume run").err, HasSubstr("run/a has not ended"));
  ok("gpubatch cancel run");
  EXPECT_EQ(finish(), 1);
  EXPECT_EQ(states(), "cancelled cancelled");
  EXPECT_EQ(finish("next"), 1);
  EXPECT_FALSE(std::filesystem::exists(folder / "next/started"));
}

using Pipeline = JobTest;

TEST_F(Pipeline, IsCheckedWholeBeforeAnythingQueues) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"  a: {after: b}\n  b: {after: a}",
       "job.yaml:5:14: the steps wait for each other in a cycle: a after b after a"},
      {"  a: {after: a}", "job.yaml:4:14: the steps wait for each other in a cycle"},
      {"  a: {after: [frist]}", "job.yaml:4:15: unknown step 'frist'; did you mean 'first'?"},
      {"  a: {env: {A: '${steps.other}/x'}}", "job.yaml:4:16: unknown step 'other'"},
      {"  a: {env: {A: '${steps.first}/x'}}", "give it after: first"},
      {"  a: {after: first, sweep: {f: {glob: '${steps.first}/*'}}}", "before any step has made"},
      {"  a: {after: first, workload: cov, inputs: [x.npy], options: {dof: 1}}", "unknown option"},
      {"  a: {resources: {nodes: 0}}", "job.yaml:4:26: nodes"},
      {"  a: {retrys: 1}", "did you mean 'retries'"},
      {"  ../a: {}", "letters, digits"},
  };
  const std::string start = "command: [/usr/bin/touch, ../../../../started]\nsteps:\n  first: {}\n";
  for (const auto& item : cases) EXPECT_THAT(refusal(start + item.first), HasSubstr(item.second));
  EXPECT_THAT(refusal(start, "--site local --set steps.frist.retries=1"),
              HasSubstr("did you mean 'first'"));
  EXPECT_THAT(refusal(start + "  a: {}\nresources: {account: a}", "--site polaris"),
              HasSubstr("each step is a job"));
  EXPECT_FALSE(std::filesystem::exists(folder / "started"));
  EXPECT_EQ(check("job.yaml --site local", 3), "job: refused\n");
}

TEST_F(Pipeline, AStepThatTheSchedulerRefusesTakesBackTheOthers) {
  preamble =
      fmt::format("mkdir -p queue; PATH=$PWD/bin:'{}':$PATH", source_path("tests/batch/stand-ins"));
  const std::string queues = fmt::format("[[ $1 == */b/job.sh ]] || exec '{}' \"$@\"\n",
                                         source_path("tests/batch/stand-ins/qsub"));
  install("qsub", queues + "echo 'qsub: Unknown queue' >&2; exit 170");
  folder.write("job.yaml",
               "command: [/bin/true]\nlaunch: once\nsteps: {a: {}, b: {after: a}, c: {after: b}}");
  const std::string command = "gpubatch submit job.yaml --site pbs --run-dir run";
  EXPECT_THAT(run(command).err, HasSubstr("Unknown queue"));
  EXPECT_EQ(ok("ls queue; [[ ! -e run ]]"), "");

  // After a timeout, all is kept, and resume submits the rest.
  install("qsub", queues + "echo 'qsub: End of File' >&2; exit 1");
  install("qselect", "");
  EXPECT_THAT(run(command).err, HasSubstr("gpubatch resume run submits it again"));
  ok("gpubatch resume run && while run-next; do :; done");
  EXPECT_EQ(status()["state"], "complete");
}

TEST_F(Pipeline, TheExampleRunsAndIsOneLineOfTheList) {
  ok("gpubatch submit --site local --wait --set options.device=cpu " +
     source_path("jobs/pipeline.yaml") + " 2>err");
  EXPECT_THAT(folder.read("err"), Not(HasSubstr("warning")));
  EXPECT_THAT(ok("gpubatch status"),
              ::testing::MatchesRegex("RUN[^\n]*\nruns/pipeline-[^\n]* complete [^\n]* 4 steps\n"));
  EXPECT_EQ(Json::parse(ok(
                "gpubatch stats runs/*/project/scores.npy --device cpu --json"))["result"]["count"],
            6000);
}

}  // namespace
}  // namespace gpubatch::test
