// Mistakes in job files, caught before anything is queued.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class JobFile : public JobTest {
 protected:
  const std::string trivial = "command: [/bin/true]\n";
};

TEST_F(JobFile, ErrorsGiveThePlaceAndTheNearestKey) {
  EXPECT_EQ(refusal(trivial + "resources:\n  nodes: 1\n  gpu_per_node: 4\n"),
            "job.yaml:4:3: unknown key 'gpu_per_node'; did you mean 'gpus_per_node'?\n");
  EXPECT_EQ(refusal(trivial, "--site local --set resources.node=2"),
            "--set resources.node=2: unknown key 'node'; did you mean 'nodes'?\n");
  EXPECT_THAT(refusal(trivial, "--site slrum"), HasSubstr("did you mean 'slurm'?"));
}

TEST_F(JobFile, RefusesBadValues) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"resources: {walltime: 30}", "2:23: walltime: '30' is ambiguous"},
      {"resources: {walltime: '30:00'}", "ambiguous"},
      {"resources: {walltime: 0s}", "more than zero"},
      {"resources: {memory_per_rank: 16}", "ambiguous without a unit"},
      {"resources: {memory_per_rank: 0G}", "must be from 1M"},
      {"resources: {nodes: 0}", "nodes: must be from 1"},
      {"resources: {nodes: [1]}", "not a list"},
      {"resources: {exclusive: maybe}", "true or false"},
      {"resources: {gpus_per_node: 2, ranks_per_node: 4}", "one rank for each GPU"},
      {"resources: {account: \"a\\nb\"}", "newline"},
      {"name: \"a\\n#SBATCH -N9\"", "newline"},
      {"walltime: 1h", "belongs under 'resources'"},
      {"workload: cov", "does not go with 'command'"},
      {"env: {A-B: 1}", "not the name of a variable"},
      {"setup: make", "expected a list"},
      {"setup: [!cmd x]", "for a tag"},
      {"max_restarts: 1001", "1000"},
      {"expect: {result.x: {vlaue: 1}}", "did you mean 'value'"},
      {"expect: {result.x: {min: low}}", "not a finite number"},
      {"sweep: {n: []}", "the list is empty"},
      {"sweep: {resources.node: [1]}", "did you mean 'nodes'"},
      {"sweep: {n: [1]}\nsetup: ['make N={{n}}']", "never put into code"},
      {"sweep: {size: [1]}\nenv: {N: '{{sise}}'}", "did you mean 'size'"},
      {"name: a\nname: b", "3:1: duplicate key 'name', first on line 2"},
      {"---\nname: b", "second document"},
      {"resources:\n\tnodes: 1", "not tabs"},
      {"name: [a", "not valid YAML"},
      {"inputs: [*.npy]", "starts with * in quotes"},
      {"inputs: [${HOME}/a.npy]", "braces in quotes"},
      {"directives:\n- #PBS -m abe", "starts with # needs quotes"},
      {"x-a: &a [*a]", "cannot refer to what holds it"},
  };
  for (const auto& item : cases) {
    EXPECT_THAT(refusal(trivial + item.first + '\n'), HasSubstr(item.second));
  }
  EXPECT_THAT(refusal(""), HasSubstr("empty"));
  EXPECT_THAT(refusal(","), HasSubstr("job.yaml"));
  EXPECT_THAT(refusal("workload: cvo"), HasSubstr("did you mean 'cov'"));
  EXPECT_THAT(refusal("command: [./absent]"), HasSubstr("1:11: cannot run"));
  EXPECT_THAT(refusal("command: [/bin/echo, ':']"), HasSubstr("lone ':'"));
}

TEST_F(JobFile, YesAndNoAreNeverMisread) {
  const std::string job = "workload: cov\ninputs: [a.csv]\noptions: ";
  for (const char* options : {"{correlation: yes}", "{checkpoint: no}", "{verify: Off}"}) {
    EXPECT_THAT(refusal(job + options), HasSubstr("write true or false"));
  }
  EXPECT_THAT(refusal(job + "{pca:3}"), HasSubstr("space after the colon"));
  // Left to itself, this file is refused as ambiguous.
  folder.write("a.csv", "0,1,2\n1.5,2.5,3.5\n2.5,1.5,0.5\n");
  for (const auto& [value, rows] : {std::pair{"true", 2}, {"yes", 2}, {"false", 3}, {"no", 3}}) {
    ASSERT_EQ(submit(job + "{header: " + value + "}", "--site local").status, 0) << value;
    EXPECT_EQ(read_json("run/record.json")["result"]["rows"], rows) << value;
  }
}

TEST_F(JobFile, ASitesStrayResourceIsShownItsPlace) {
  folder.write("site.yaml", "extends: pbs\naccount: physics");
  EXPECT_THAT(refusal(trivial, "--site site.yaml"), HasSubstr("belongs under 'resources'"));
}

TEST_F(JobFile, RefusesFilesPastTheLimits) {
  EXPECT_THAT(refusal(trivial + '#' + std::string(300000, 'x')), HasSubstr("limit is 256 KiB"));
  EXPECT_THAT(refusal("x-a: " + std::string(5000, '[') + std::string(5000, ']')),
              HasSubstr("more than 16 deep"));
  std::string doubling = "x-0: &0 [a, a, a, a, a, a, a, a]\n";
  std::string sweep = trivial + "sweep:\n";
  for (int level = 1; level < 12; ++level) {
    doubling += fmt::format("x-{0}: &{0} [*{1} , *{1} , *{1} , *{1} , *{1} ]\n", level, level - 1);
    sweep += fmt::format("  key{}: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n", level);
  }
  EXPECT_THAT(refusal(doubling), HasSubstr("more than 20000 values"));
  EXPECT_THAT(refusal(sweep), HasSubstr("more than 100000 points"));
}

TEST_F(JobFile, PlaceholdersAndPointsCannotEscapeTheLimits) {
  preamble = "ulimit -v 500000";
  const auto times = [](size_t count, const std::string& text) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
  };
  const std::string long_value = "sweep: {a: [" + std::string(100000, 'x') + "]}\n";
  EXPECT_THAT(refusal(long_value + "command: [a, '" + times(20000, "{{a}}") + "']"),
              HasSubstr("more than 1 MiB"));
  const std::string many = "[" + times(9000, "'{{a}}', ") + "b]\n";
  const std::string many_words = long_value + "command: " + many;
  const std::string many_inputs = long_value + "workload: cov\ninputs: " + many;
  for (const std::string& job :
       {many_words, many_inputs, long_value + trivial + "repeat: 1000",
        "repeat: 1000\ncommand: [" + std::string(100000, 'x') + "]",
        trivial + "sweep: {a: [" + many + "], b: [" + times(999, "1, ") + "1]}"}) {
    EXPECT_THAT(refusal(job), HasSubstr("more than 64 MiB"));
  }
}

TEST_F(JobFile, DirectivesThatWouldHideTheJobAreRefused) {
  const auto with = [&](const std::string& line) {
    return trivial + "directives: ['" + line + "']";
  };
  for (const char* line :
       {"--wait", "-HW", "--test-only", "--wrap=a", "-Q", "--hold : --hold", "--help"}) {
    EXPECT_THAT(refusal(with(line), "--site slurm"), HasSubstr("could not queue and follow"))
        << line;
  }
  for (const char* line : {"-I", "-z", "-W block=true", "-C PBS"}) {
    EXPECT_THAT(refusal(with(line), "--site pbs"), HasSubstr("could not queue and follow")) << line;
  }
  EXPECT_THAT(render(with("--wait-all-nodes=1"), "--site slurm"), HasSubstr("--wait-all-nodes"));
  EXPECT_EQ(occurrences(render(with("-W umask=007"), "--site pbs"), "umask"), 1);
}

TEST_F(JobFile, CrlfBomAndAnchorsChangeNothing) {
  const std::string plain =
      render(trivial + "resources: {nodes: 2, walltime: 12:00:00}\nsetup:\n- |\n  a\n  b\n",
             "--site slurm");
  EXPECT_THAT(plain, HasSubstr("--time=12:00:00\n"));
  EXPECT_THAT(render("# Lone CRs\rcommand: [a]\rname: b\r", "--site pbs"), HasSubstr("-N b\n"));
  EXPECT_EQ(render("\xEF\xBB\xBFx-long: &long {nodes: 1, walltime: 12h}\r\ncommand: [/bin/true]\r\n"
                   "resources:\r\n  <<: *long\r\n  nodes: 2\r\nsetup:\r\n- |\r\n  a\r\n  b\r\n",
                   "--site slurm"),
            plain);
}

TEST_F(JobFile, TheWorkloadChecksItsOptionsAndInputs) {
  EXPECT_THAT(refusal(cov_job() + "sweep: {ddof: [0, one]}"),
              HasSubstr("job.yaml:4:9: cov: --ddof"));
  EXPECT_THAT(refusal("workload: cov\noptions:\n  corelation: true"),
              HasSubstr("3:3: cov: unknown option '--corelation'; did you mean '--correlation'"));
  EXPECT_THAT(refusal("workload: cov\ninputs: [absent.npy]"), HasSubstr("2:10: cov: cannot read"));
  EXPECT_THAT(refusal("workload: cov\ninputs: ['${NOT_SET}/a.npy']"),
              HasSubstr("NOT_SET is not set"));
  EXPECT_THAT(refusal(cov_job() + "resources: {memory_per_rank: 2M}"), HasSubstr("a rank needs"));
  EXPECT_THAT(
      refusal(cov_job() + "sweep: {ddof: [0, 1]}", "--site local --set options.output=$PWD/c.npy"),
      HasSubstr("written twice"));
  EXPECT_THAT(refusal(cov_job(), "--site local --set options.record=r.json"),
              HasSubstr("cannot set"));
  // Setup excuses a missing input, and nothing else.
  EXPECT_THAT(refusal("workload: cov\ninputs: [absent.npy]\nsetup: [make]\noptions: {dof: 1}"),
              HasSubstr("unknown option"));
}

TEST_F(JobFile, SitesHaveLimits) {
  const auto at = [&](const std::string& site, const std::string& resources) {
    return refusal(trivial + "resources: {account: ab12, " + resources + "}", "--site " + site);
  };
  EXPECT_THAT(at("perlmutter", "gpus_per_node: 8"), HasSubstr("at most 4 GPUs a node"));
  EXPECT_THAT(at("perlmutter", "cpus_per_rank: 33"), HasSubstr("at most 128 CPUs a node"));
  EXPECT_THAT(at("derecho", "queue: develop, walltime: 7h"), HasSubstr("at most 06:00:00"));
  folder.write("qos.yaml", "extends: perlmutter\nqueue_limits: {debug: {walltime: 30m}}");
  EXPECT_THAT(at("qos.yaml", "qos: debug, walltime: 1h"), HasSubstr("at most 00:30:00"));
  EXPECT_THAT(at("polaris", "queue: prod"), HasSubstr("at least 10 nodes"));
  EXPECT_THAT(at("polaris", "queue: prod, nodes: 24, walltime: 4h"), HasSubstr("at most 03:00:00"));
  EXPECT_THAT(at("polaris", "queue: prod, nodes: 25, walltime: 7h"), HasSubstr("at most 06:00:00"));
  EXPECT_THAT(at("polaris", "queue: prod, nodes: 100, walltime: 25h"),
              HasSubstr("at most 24:00:00"));
  EXPECT_THAT(at("polaris --set repeat=2", "queue: debug"), HasSubstr("holds 1 job"));
  EXPECT_THAT(at("derecho", "memory_per_rank: 200G"), HasSubstr("at most 487 GiB a node"));
  EXPECT_THAT(at("gadi", "cpus_per_rank: 8"), HasSubstr("exactly 12 CPUs"));
  EXPECT_THAT(at("gadi", "nodes: 2, gpus_per_node: 1"), HasSubstr("all 48 CPUs"));
  EXPECT_THAT(refusal(trivial, "--site polaris"), HasSubstr("account: site polaris needs one"));
}

TEST_F(JobFile, RawDirectivesMayNotClash) {
  const std::string job =
      trivial + "resources: {gpus_per_node: 1, memory_per_rank: 1G, walltime: 1h}\n";
  const auto with = [&](const std::string& line) { return job + "directives: ['" + line + "']"; };
  for (const char* line : {"--nodes=2", "-N2", "#SBATCH -t 5", "--tim=5", "--gpus-per-task=1",
                           "-n 8", "--mem-per-cpu=1G", "--requeue -e err.log"}) {
    EXPECT_THAT(refusal(with(line), "--site slurm"), HasSubstr("clashes with the generated"));
  }
  for (const char* line : {"-l select=2", "-lwalltime=5", "-l site=a,ngpus=1", "-j n", "-N b"}) {
    EXPECT_THAT(refusal(with(line), "--site pbs"), HasSubstr("clashes with the generated"));
  }
  EXPECT_THAT(refusal(with("-l pmem=1gb"), "--site torque"), HasSubstr("clashes"));
  EXPECT_THAT(refusal(with("--array=0-3"), "--site slurm"), HasSubstr("as a sweep"));
  EXPECT_THAT(render(with("--time-min=5"), "--site slurm"), HasSubstr("\n#SBATCH --time-min=5\n"));
  EXPECT_THAT(render(with("#PBS -m ae"), "--site pbs"), HasSubstr("\n#PBS -m ae\n"));
  EXPECT_THAT(render(with("#PBS -m ae"), "--site slurm"), Not(HasSubstr("-m ae")));
}

TEST_F(JobFile, ARefusedJobLeavesAFolderAsItWas) {
  folder.write("run/thesis.txt", "mine");
  EXPECT_THAT(refusal(trivial, "--site local --run-dir run"), HasSubstr("not an empty folder"));
  EXPECT_EQ(folder.read("run/thesis.txt"), "mine");
}

}  // namespace
}  // namespace gpubatch::test
