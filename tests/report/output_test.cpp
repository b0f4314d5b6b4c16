// Real runs, awkward text and refusals.

#include "report/report_test.hpp"

namespace gpubatch::test {
namespace {

TEST_F(Report, KeepsNamesAsText) {
  const std::string markup = R"(</title><script>alert("&")</script>' onload='x {} {{title}} é日本)";
  Json failed = timed(1);
  failed.update({{"status", "failed"}, {"error", "\x1b[2J\n\xc2\x9b" + markup}});
  Json odd = timed(1);
  odd["ranks"][0].update({{"host", markup}, {"device", "@SUM(A1)"}});
  odd["result"] = {{markup, " +1+cmd"}, {"low", -2.5}};
  make_run("=1+1", {{{{"tag", markup}}, failed}, {{{"tag", "-2+3,\"x\""}}, odd}});
  folder.write("\xff<b>.json", odd.dump());
  const std::string runs = "=1+1 *.json";

  const std::string html = page(runs);
  EXPECT_THAT(html, HasSubstr("&lt;script&gt;alert(&quot;&amp;&quot;)"));
  EXPECT_THAT(html, HasSubstr("{} {{title}} é日本"));
  EXPECT_THAT(table(runs), HasSubstr(R"(\x1b[2J\x0a\xc2\x9b)" + markup));
  const Json rows = csv(runs);
  EXPECT_EQ(column(rows, "run"), R"('=1+1|'=1+1|\xff<b>.json)");
  EXPECT_EQ(column(rows, "sweep.tag"), markup + "|'-2+3,\"x\"|");
  EXPECT_EQ(rows[1]["device"], "'@SUM(A1)");
  EXPECT_EQ(rows[1]["result." + markup], "' +1+cmd");
  EXPECT_EQ(rows[1]["result.low"], "-2.5");
}

TEST_F(Report, RefusesBadInputAndLosesNothing) {
  folder.write("good.json", timed(1).dump());
  folder.write("cut.json", timed(1).dump().substr(0, 50));
  folder.write("new.json", R"({"format": 2})");
  folder.write("old.html", "kept");
  for (const auto& refused : std::map<std::string, std::string>{
           {"", "usage: gpubatch report RUN..."},
           {"good.json cut.json -o old.html", "cut.json is not a record"},
           {"new.json -o old.html", "new.json has format 2"},
           {"absent -o old.html", "absent"},
           {". -o old.html", "is not a run's folder"},
           {"good.json -o good.json", "end its name with .html or .csv"},
           {"good.json -o a.csv -o old.html", "given twice"},
           {"good.json -o no/a.csv", "the folder no does not exist"}}) {
    const Outcome outcome = run("gpubatch report " + refused.first);
    EXPECT_EQ(outcome.status, 2) << refused.first;
    EXPECT_THAT(outcome.err, HasSubstr(refused.second));
  }
  EXPECT_EQ(folder.read("old.html"), "kept");
  EXPECT_EQ(ok("ls"), "cut.json\ngood.json\nnew.json\nold.html\n");
}

TEST_F(Report, AChecksFolderShowsEachNodesSlowestDevice) {
  Json record = timed(1, 2);
  record["workload"] = "devices";
  for (const int node : {10, 2}) {
    record["result"] = {{"devices",
                         {{{"gb_per_second", {{"upload", node}}}, {"tflops", {{"float64", 70}}}},
                          {{"gb_per_second", {{"upload", 50}}}, {"tflops", {{"float64", 60}}}}}}};
    const std::string name = fmt::format("check/test@n{}", node);
    make_run(name, {{Json::object(), record}});
    ok("sed -i s/pi/devices/ " + name + "/job.json");
  }
  const Json rows = csv("check");
  EXPECT_EQ(column(rows, "run"), "check/test@n2|check/test@n10");
  EXPECT_EQ(column(rows, "result.gb_per_second.upload"), "2|10");
  EXPECT_EQ(column(rows, "seconds"), "11|11");
  EXPECT_EQ(column(rows, "operations_per_second"), "|");
  EXPECT_THAT(page("check"), HasSubstr("60 Top/s"));
  EXPECT_THAT(table("check"), HasSubstr("UPLOAD FLOAT64\n complete 2 cpu 11 s 2 GB/s 60 Top/s\n"));
}

TEST_F(Report, ACancelledPointDidNotFail) {
  const Json killed{{"format", 1}, {"workload", "pi"}, {"status", "failed"}, {"error", "SIGTERM"}};
  make_run("run", {{{{"n", 1}}, timed(1)}, {{{"n", 2}}, killed}});
  ok("sed -i s/false/true/g run/run.json");
  EXPECT_EQ(column(csv("run"), "state"), "complete|cancelled");
}

TEST_F(Report, DrawsTheResultsOfAMovedRun) {
  ASSERT_EQ(submit(cov_job(), "--set options.pca=3 --set resources.ranks_per_node=2").status, 0);
  ok("mv run moved");
  const std::string html = page("moved");
  for (const char* part : {"784×784. Each cell is the mean of 7×7", "component 1: 28.7%",
                           "the first 2: 46.9%", "Time by phase", "rank 1 on "}) {
    EXPECT_THAT(html, HasSubstr(part));
  }
  EXPECT_LT(html.size(), 256 * 1024);

  ok("gpubatch generate --device cpu --shape 784x784 --dtype float64 -o moved/cov.npy");
  EXPECT_THAT(page("moved"), HasSubstr("moved/cov.npy is no longer the matrix"));
  ok("rm moved/cov.npy");
  EXPECT_THAT(page("moved/record.json"), HasSubstr("moved/cov.npy is missing"));
}

TEST_F(Report, ColoursAHeatMapByValueInAnyFormat) {
  folder.write("x.csv", "a,b,c\n1,-1,5\n2,-2,5\n4,-4,5\n");
  for (const std::string name :
       {"c.csv", "c.bin", "c.nc", "c.fvecs", "h.bin --output-dtype float16"}) {
    ok("gpubatch cov x.csv --device cpu --correlation --record r.json -o " + name);
    const std::string html = page("r.json");
    EXPECT_THAT(html, HasSubstr(R"(stroke="#8c1024" d="M0 0h1M1 1h1")")) << name;
    EXPECT_THAT(html, HasSubstr(R"(stroke="#103e7c" d="M1 0h1M0 1h1")")) << name;
    EXPECT_THAT(html, HasSubstr(R"(stroke="#9aa3ad" d="M2 0h1M2 1h1M0 2h3")")) << name;
  }
}

TEST_F(Report, DrawsAMatrixLargerThanItsMemory) {
  Json record = timed(1);
  record.update({{"workload", "cov"},
                 {"result", {{"columns", 4000}, {"trace", 0.0}}},
                 {"options", {{"output", "c.bin"}}}});
  folder.write("r.json", record.dump());
  ok("truncate -s 128000000 c.bin; ulimit -d 32000; gpubatch report r.json -o out.html");
  EXPECT_THAT(folder.read("out.html"), HasSubstr("4000×4000. Each cell is the mean of 32×32"));
}

TEST_F(Report, AddsUpTheBinsOfALongHistogram) {
  folder.write("x.csv", "0.5\n1.5\n3.5\n999.5\n2000\n");
  ok("gpubatch stats x.csv --device cpu --histogram 1000 --range 0:1000 --record r.json");
  const std::string html = page("r.json");
  for (const char* part : {">0 to 4: 3<", ">4 to 8: 0<", ">996 to 1000: 1<", "1 value outside"}) {
    EXPECT_THAT(html, HasSubstr(part));
  }
}

TEST_F(Report, ReadsTheRecordsOfCommands) {
  submit(R"(
command: [sh, -c, '[ $0 != 3 ] && echo "{\"rate\": ${0}5}" >$GPUBATCH_RESULT', '{{n}}']
launch: once
sweep: {n: [1, 2, 3]}
)",
         "");
  const Json rows = csv("run");
  EXPECT_EQ(column(rows, "state"), "complete|complete|failed");
  EXPECT_EQ(column(rows, "result.rate"), "15|25|");
  EXPECT_THAT(page("run"), HasSubstr("<title>n=2: 25</title>"));

  ASSERT_EQ(submit(stopping_job("2") + "max_restarts: 1\n", "").status, 0);
  EXPECT_THAT(table("run"), HasSubstr("resumed"));
  ASSERT_EQ(submit(stopping_job("2"), "").status, 75);
  ok("gpubatch resume run --wait");
  EXPECT_THAT(table("run"), HasSubstr("resumed"));

  ASSERT_EQ(submit("command: [sh, -c, 'echo; ! mkdir tried']\nlaunch: once", "").status, 1);
  ok("gpubatch resume run --wait");
  EXPECT_EQ(column(csv("run"), "resumed"), "false");
  EXPECT_THAT(table("run"), HasSubstr("tried again"));
}

TEST_F(Report, TheBenchmarksRenderAndRun) {
  ok("cp -r '" + source_path("jobs/benchmarks") + "' jobs");
  const std::string shipped = ok("ls jobs");
  ok("set -e; for job in jobs/*; do for site in local slurm pbs torque; do\n"
     "gpubatch render $job --site $site >script; bash -n script; done; done");

  const std::string start =
      "gpubatch submit --wait --set repeat=1 --set resources.cpus_per_rank=1 ";
  ok(start +
     "jobs/stats-size.yaml --run-dir stats --set 'sweep.device=[cpu]' "
     "--set 'sweep.shape=[16384, 32768]'");
  ok(start +
     "jobs/strong-cpu.yaml --run-dir strong --set options.samples=1e7 "
     "--set 'sweep.resources.ranks_per_node=[1, 2]'");
  const Json rows = csv("stats strong");
  EXPECT_EQ(column(rows, "result.count"), "16384|32768||");
  EXPECT_EQ(column(rows, "scaling"), "||strong|strong");
  EXPECT_EQ(ok("ls jobs"), shipped);
}

}  // namespace
}  // namespace gpubatch::test
