// gpubatch check with no scheduler. slurm_test.cpp and pbs_test.cpp have it with one.

#include "batch/job_test.hpp"
#include "batch/yaml/yaml.hpp"
#include "check/hosts.hpp"
#include "core/expectation.hpp"

namespace gpubatch::test {
namespace {

std::string misses(const std::string& expect) {
  const Json record = Json::parse(R"({
    "n": 5, "x": 100.5, "zero": 0, "odd": 9007199254740993, "most": 18446744073709551615,
    "even": 9007199254740992.0, "nan": null, "inf": "inf", "word": "ok", "digits": "5", "yes": true,
    "list": [1, 2, 3], "none": [], "ranks": [{"t": 1, "a": [1]}, {"t": 2, "a": []}, {"u": 3}]})");
  return batch::join(misses_of(to_json(batch::parse_yaml(expect, "test")), record), "\n");
}

TEST(Expectations, Hold) {
  for (const char* expect : {"n: 5",
                             "n: 5.0",
                             "n: +5",
                             "x: 1.005e2",
                             "x: {value: 100, rtol: .0051}",
                             "n: {min: 5, max: 5}",
                             "odd: 9007199254740993",
                             "most: {min: 18446744073709551615}",
                             "nan: null",
                             "inf: inf",
                             "word: ok",
                             "digits: '5'",
                             "yes: true",
                             "list: [1, 2, 3]",
                             "list: {value: [1.01, 2, 3], rtol: 0.01}",
                             "list.*: {min: 1}",
                             "list.2: 3",
                             "none: []",
                             "ranks.0.a.*: 1",
                             "ranks.2: {value: {u: 3}}"}) {
    EXPECT_EQ(misses(expect), "") << expect;
  }
}

TEST(Expectations, Miss) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"n: 6", "n is 5, not 6"},
      {"n:", "n is 5, not null"},
      {"x: {value: 100}", "x is 100.5, not 100"},
      {"x: {value: 100, rtol: 0.0049}", "x is 100.5, not 100: off by 0.005, and rtol is 0.0049"},
      {"x: {value: 100.5, max: 100}", "x is 100.5, above the max of 100"},
      {"n: {min: 5.1}", "n is 5, below the min of 5.1"},
      {"odd: 9007199254740992", "odd is 9007199254740993, not 9007199254740992"},
      {"odd: {max: 9007199254740992}", "above the max"},
      {"even: 9007199254740993", "not 9007199254740993"},
      {"most: 18446744073709551614", "not 18446744073709551614"},
      {"most: -1", "not -1"},
      {"nan: {value: 0, rtol: 1}", "nan is null, not 0"},
      {"nan: {max: 1}", "nan is null, not a number"},
      {"inf: {min: 1}", "not a number"},
      {"digits: 5", R"(digits is "5", not 5)"},
      {"yes: 1", "yes is true, not 1"},
      {"word: bad", R"(word is "ok", not "bad")"},
      {"lisst: 1", "lisst is not in the record; did you mean 'list'?"},
      {"absent: null", "absent is not in the record"},
      {"n.0: 5", "n.0 is not in the record"},
      {"list.3: 3", "list.3 is not in the record"},
      {"list: [1, 2]", "list has 3 items, not 2"},
      {"list: [1, 3, 3]", "list.1 is 2, not 3"},
      {"list: {min: 0}", ".* walks a list"},
      {"list.*: 1", "list.1 is 2, not 1 (and 1 more)"},
      {"n.*: 5", "n is 5, not a list"},
      {"none.*: 1", "none is an empty list"},
      {"ranks.*.a.*: 1", "ranks.1.a is an empty list"},
      {"ranks.*.t: {min: 1}", "ranks.2.t is not in the record"},
      {"ranks.2: {value: {t: 3}}", "ranks.2.t is not in the record"},
      {"{n: 4, zero: 1}", "n is 5, not 4\nzero is 0, not 1"}};
  for (const auto& each : cases) EXPECT_THAT(misses(each.first), HasSubstr(each.second));
}

TEST(HostLists, ExpandAsInSlurm) {
  const auto hosts = [](const char* list) { return batch::join(check::expand_hosts(list), " "); };
  EXPECT_EQ(hosts("n[8-10]"), "n8 n9 n10");
  EXPECT_EQ(hosts("n[008-10,5],login x\n"), "n008 n009 n010 n5 login x");
  EXPECT_EQ(hosts("r[1-2]n[01-02]-ib"), "r1n01-ib r1n02-ib r2n01-ib r2n02-ib");
  EXPECT_EQ(hosts("n[1-2],n2"), "n1 n2");
  for (const char* bad : {",", "n[3-1]", "n[1", "n1]", "n[]", "n[a-b]", "n[1-2-3]", "n[[1]]", "a'b",
                          "-x", "n[0-99999999999]", "a[1-999]b[1-999]"}) {
    EXPECT_THROW(hosts(bad), InputError) << bad;
  }
}

class Check : public JobTest {
 protected:
  Check() { preamble = "export GPUBATCH_SITE=local"; }

  /// A job that runs `script` in sh, and has what it prints as its result.
  void write_job(const std::string& path, const std::string& script, const std::string& more = "") {
    const Json command{"sh", "-c", "exec >$GPUBATCH_RESULT; " + script};
    folder.write(path, "command: " + command.dump() + "\nlaunch: once\n" + more);
  }

  /// Reads junit.xml with Python's parser, and prints `expression` of its `root`.
  std::string junit(const std::string& expression) {
    folder.write("read.py",
                 "import xml.etree.ElementTree as tree\nroot = tree.parse('junit.xml').getroot()\n"
                 "print(" +
                     expression + ", end='')");
    return ok("python3 -X utf8 read.py");
  }

  std::string refusal_of(const std::string& arguments) {
    const Outcome outcome = run("gpubatch check " + arguments);
    EXPECT_EQ(outcome.status, 2) << arguments << '\n' << outcome.err;
    EXPECT_FALSE(std::filesystem::exists(folder / "runs")) << arguments;
    return outcome.err;
  }
};

TEST_F(Check, TheSuitePassesAndCoversEveryWorkload) {
  const std::string files = "ls -lR --full-time " + source_path("jobs/regression");
  const std::string before = ok(files);
  check("--set options.device=cpu", 0);
  EXPECT_EQ(ok(files), before);
  EXPECT_EQ(ok(R"(grep -h '^  "workload"' check/*/job.json | cut -d '"' -f 4 | sort -u)"),
            ok(R"(gpubatch --help | sed -n '/^Workloads:/,/^$/s/^  \([a-z]*\).*/\1/p' | sort)"));
  EXPECT_EQ(read_json("check/cov-pca/record.json")["ranks"].size(), 2);
}

TEST_F(Check, TheSuiteNeverFallsBackAtASiteWithGpus) {
  folder.write("gpus.yaml", "extends: local\nresources: {gpus_per_node: 1}");
  EXPECT_EQ(ok("for job in " + source_path("jobs/regression/*.yaml") +
               "; do gpubatch render $job --site gpus.yaml | tr -d '\\\\\\n' | "
               "grep -q -e '-n 1 .*--device gpu' || echo $job; done"),
            "");
  EXPECT_EQ(check(source_path("jobs/regression/pi-hits.yaml") +
                      " --site gpus.yaml --set \"env={CUDA_VISIBLE_DEVICES: ''}\"",
                  3),
            "pi-hits: failed\n");
  EXPECT_THAT(problems(0), HasSubstr("--device gpu"));
}

TEST_F(Check, TheSuiteNoticesRowsThatChangedPlaces) {
  install("swap-rows", "sed -i '2 { h; d }; 3 G' a.txt && exec \"$@\"");
  folder.write("faulty.yaml", "extends: local\nlauncher: [swap-rows]");
  EXPECT_EQ(check(source_path("jobs/regression/{dot-floats,matmul-center}.yaml") +
                      " --site faulty.yaml --set resources.ranks_per_node=1",
                  3),
            "dot-floats: wrong\nmatmul-center: wrong\n");
}

TEST_F(Check, EachKindOfFailureIsOneCaseAndTheRestGoOn) {
  folder.write("jobs/1-broken.yaml", "comand: [a]");
  folder.write("jobs/2-absent.yml", "command: [./absent]");
  write_job("jobs/3-exits.yaml", "echo 1; exit 3", "expect: {result: 1}");
  write_job("jobs/4-lost.yaml", "echo 1", "setup: [kill -KILL $$]");
  write_job("jobs/5-stops.yaml", "echo 1; exit 75");
  write_job("jobs/6-sweep.yaml", "echo {{n}}", "sweep: {n: [1, 2]}\nexpect: {result: 2}");
  write_job("jobs/7-should-fail.yaml", "echo 1; exit 7", "expect: {exit_status: 7}");
  write_job("jobs/8.yaml", "echo 1", "name: twin");
  write_job("jobs/10.yaml", "echo 1", "name: twin\nexpect: {result.x: 1}");
  folder.write("jobs/notes.txt", "");
  EXPECT_EQ(check("jobs jobs/8.yaml --junit junit.xml >table", 3),
            "1-broken: refused\n2-absent: refused\n3-exits: failed\n4-lost: failed\n"
            "5-stops: failed\n6-sweep n=1: wrong\n6-sweep n=2: pass\n7-should-fail: pass\n"
            "twin: pass\ntwin-2: wrong\n");
  for (const char* part :
       {"\n6-sweep n=2    pass", "jobs/1-broken.yaml:1:1: unknown key", "left no record",
        "  result is 1, not 2\n  log: check/6-sweep/point-0/job.log\n", "3 passed and 7 failed"}) {
    EXPECT_THAT(folder.read("table"), HasSubstr(part));
  }
  EXPECT_EQ(junit("root[0].get('tests'), root[0].get('failures'), "
                  "*(len(root.findall('.//' + tag)) for tag in ('testcase', 'failure'))"),
            "10 7 10 7");
  EXPECT_EQ(check("jobs/10.yaml --set expect.result.x=null", 0), "twin: pass\n");
}

TEST_F(Check, TextStaysTextInTheXml) {
  write_job("job.yaml", R"(printf 'a\033[1m\000\377\357\277\277]]></x>\r\n' >&2; exit 1)",
            "name: " + Json(awkward_text).dump());
  check("job.yaml --junit junit.xml", 3);
  EXPECT_EQ(junit("root.find('.//testcase').get('name')"), awkward_text);
  EXPECT_THAT(junit("root.find('.//system-out').text"),
              HasSubstr("\na\\x1b[1m\\x00\\xff\\xef\\xbf\\xbf]]></x>\\x0d\n"));
}

TEST_F(Check, ComparesMedianRatesWithABaseline) {
  // Each repeat takes the next of the rates.
  write_job("job.yaml",
            R"(set -- $RATES; shift ${PWD##*-}; echo "{\"rates\": {\"${KEY:-steps}\": $1}}")",
            "repeat: 3");
  write_job("new.yaml", "echo 1");
  const auto against = [&](const std::string& rates, const std::string& more, int exit_status) {
    return check("job.yaml --set 'env.RATES=" + rates + "' --baseline " + more, exit_status);
  };
  ok("RATES='1 100 900' gpubatch check job.yaml --run-dir first");
  against("91 1 91", "first new.yaml >table", 0);
  EXPECT_THAT(folder.read("table"),
              ::testing::ContainsRegex("-9.0%\nnew .* none\n\n3 of 4 cases compared.* 10%"));
  EXPECT_EQ(against("89 900 89", "first", 3), "job #1: slow\njob #2: slow\njob #3: slow\n");
  EXPECT_THAT(problems(0), HasSubstr("steps fell by 11%, from 100 to 89; the tolerance is 10%"));
  against("89 89 89", "first/job --tolerance 12%", 0);
  against("100 100 100", "first --set env.KEY=other", 3);
  EXPECT_THAT(problems(0), HasSubstr("steps is in the baseline, and not in the record"));
  EXPECT_THAT(refusal_of("new.yaml --baseline first"), HasSubstr("none of these jobs"));
}

TEST_F(Check, ANodeIsComparedWithItsOwnPastFirst) {
  write_job("job.yaml", R"(echo "{\"rates\": {\"steps\": $RATE}}")");
  ok("submit() { RATE=$1 gpubatch submit job.yaml --wait --run-dir old/$2 --set "
     "resources.nodelist=$2; }; submit 900 a && submit 900 b && submit 100 localhost");
  check("job.yaml --set env.RATE=100 --baseline old --each-node localhost", 0);
  EXPECT_EQ(check("job.yaml --set env.RATE=100 --baseline old", 3), "job: slow\n");
}

TEST_F(Check, AWorkloadsRatesAreCompared) {
  folder.write("job.yaml", "workload: pi\noptions: {samples: 1000, device: cpu}");
  ok("gpubatch submit job.yaml --wait --run-dir run");
  Json record = read_json("run/record.json");
  record["rates"]["operations_per_second"] = 1e30;
  folder.write("run/record.json", record.dump());
  EXPECT_EQ(check("job.yaml --baseline run", 3), "job: slow\n");
}

TEST_F(Check, ADeviceTestIsComparedByItsTrials) {
  folder.write(
      "job.yaml",
      "workload: devices\noptions: {test: true, duration: 0.01s, device: cpu, memory: 16M}");
  ok("gpubatch submit job.yaml --wait --run-dir run");
  Json record = read_json("run/record.json");
  record["rates"]["operations_per_second"] = 1e30;
  Json& devices = record["result"]["devices"];
  devices = {{{"gb_per_second", {{"upload", 1e30}, {"mpi", 1e30}}}},
             {{"gb_per_second", {{"upload", 1e-30}}}}};
  folder.write("run/record.json", record.dump());
  EXPECT_EQ(check("job.yaml --baseline run", 0), "job: pass\n");
  devices[0]["tflops"]["float64"] = 1e30;
  folder.write("run/record.json", record.dump());
  EXPECT_EQ(check("job.yaml --baseline run", 3), "job: slow\n");
  EXPECT_THAT(problems(0), HasSubstr("tflops.float64 fell"));
}

TEST_F(Check, ANodeWithNoGpuIsNotAccepted) {
  const std::string check = "CUDA_VISIBLE_DEVICES= gpubatch check --set options.duration=0s " +
                            source_path("jobs/acceptance.yaml");
  const Outcome outcome = run(check);
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out, HasSubstr("has no usable GPU"));
  ok(check + " --set options.device=cpu --run-dir cores");
}

TEST_F(Check, StatusListsTheRunsInItsFolder) {
  write_job("a.yaml", "echo 1");
  write_job("b.yaml", "echo 1; exit 1");
  check("a.yaml b.yaml", 3);
  EXPECT_THAT(ok("gpubatch status check"),
              ::testing::ContainsRegex("\ncheck/a +complete.*\ncheck/b +failed"));
  EXPECT_THAT(run("gpubatch cancel check").err, HasSubstr("runs in it, such as check/a\n"));
}

TEST_F(Check, ASignalCancelsAndStillReports) {
  write_job("a.yaml",
            "echo 1; [ {{n}} = 1 ] || { echo $$ >pid; kill -TERM $CHECK; exec sleep 200; }",
            "sweep: {n: [1, 2]}");
  write_job("b.yaml", "echo 1");
  install("as-check", "CHECK=$$ exec \"$@\"");
  preamble += "\ngpubatch() { as-check gpubatch \"$@\"; }";
  EXPECT_EQ(check("a.yaml b.yaml --junit junit.xml", 143),
            "a n=1: pass\na n=2: cancelled\nb: cancelled\n");
  EXPECT_EQ(junit("root.get('failures')"), "2");
  EXPECT_EQ(status("check/a")["state"], "cancelled");
  EXPECT_FALSE(is_alive("check/a/point-1/pid"));
}

TEST_F(Check, NoOtherHostPassesWithoutAScheduler) {
  write_job("job.yaml", "echo 1");
  EXPECT_EQ(check("job.yaml --each-node localhost,elsewhere", 3),
            "job on localhost: pass\njob on elsewhere: refused\n");
}

TEST_F(Check, RefusesBadUsageBeforeAnyJob) {
  write_job("job.yaml", "echo 1");
  ok("mkdir empty");
  EXPECT_THAT(refusal_of("job.yaml absent"), HasSubstr("cannot read absent"));
  EXPECT_THAT(refusal_of("job.yaml empty"), HasSubstr("holds no job file"));
  for (const std::string option :
       {"--junit absent/junit.xml", "--baseline empty", "--baseline absent", "--tolerance 5%",
        "--tolerance 5 --baseline empty", "--each-node 'n[2-1]'", "--timeout 30", "--timeout 0s",
        "--parallel 0"}) {
    EXPECT_THAT(refusal_of("job.yaml " + option), HasSubstr(batch::before(option, " ")));
  }
}

TEST_F(Check, AMissFailsThePointAndWhatWaitsForIt) {
  write_job("job.yaml", "echo {{n}}", "sweep: {n: [1, 2]}\nexpect: {result: 2}");
  const Outcome outcome = run("gpubatch submit job.yaml --wait --run-dir sweep");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("expect: result is 1, not 2\n"));
  EXPECT_EQ(status("sweep")["points"][1]["state"], "complete");

  for (const std::string pack : {"true", "null"}) {
    const std::string steps =
        "steps:\n  b: {after: a, command: [touch, ran]}\n"
        "  a: {workload: pi, sweep: {samples: [5, 6]}, expect: {result.samples: 5}, pack: ";
    EXPECT_EQ(submit(steps + pack + '}', "--site local").status, 3);
    EXPECT_EQ(status("run/a")["points"][0]["state"], "complete");
    EXPECT_EQ(read_json("run/a/point-1/record.json")["result"]["samples"], 6);
    EXPECT_EQ(status("run/b")["state"], "cancelled");
    EXPECT_FALSE(std::filesystem::exists(folder / "run/b/ran"));
  }

  write_job("job.yaml", "echo 1", "expect: {status: failed}");
  EXPECT_EQ(check("job.yaml", 3), "job: wrong\n") << "it failed only by its miss";
}

}  // namespace
}  // namespace gpubatch::test
