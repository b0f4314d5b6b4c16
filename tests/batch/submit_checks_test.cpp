// What submit finds before it queues a job, and the warnings that reach the user.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

using SubmitChecks = JobTest;

TEST_F(SubmitChecks, AFormulaIsCheckedBeforeItsInputsExist) {
  const auto steps = [](const std::string& formula) {
    return "steps:\n  make: {workload: generate, options: {shape: 10x4, dtype: int8, output: "
           "x.npy}}\n"
           "  use: {after: make, workload: eval, inputs: {x: '${steps.make}/x.npy'}, "
           "options: {formula: '" +
           formula + "'}}";
  };
  const std::map<std::string, std::string> typos{{"1 + abs(x.stdev())", "no function 'stdev'"},
                                                 {"m = mean(x, axes=0); m", "and no 'axes'"},
                                                 {"where(x > 0, x)", "is missing"},
                                                 {"x + y", "'y' is unknown"}};
  for (const auto& typo : typos) EXPECT_THAT(refusal(steps(typo.first)), HasSubstr(typo.second));
  EXPECT_EQ(submit(steps("quantile(x[:, 1:], [0.5], axis=0) / len(x)"), "--site local").status, 0);
}

TEST_F(SubmitChecks, PointsMayNotSaveToOneFile) {
  const std::string job =
      "workload: eval\nsweep: {f: [1, 2]}\noptions:\n  formula: 'm = arange(3) * {{f}}; n = m; "
      "n'\n  save: ";
  for (const std::string save : {"m=${HOME}/m.npy", "[m=m.npy, n=../n.npy]", "m={{f}}/../../m.npy"})
    EXPECT_THAT(refusal(job + save), HasSubstr("would be written twice")) << save;
  EXPECT_THAT(refusal(job + "m=job.json"), HasSubstr("has its own job.json"));
  EXPECT_EQ(submit(job + "m=${HOME}/m{{f}}.npy,n=n.npy", "--site local").status, 0);
  ok("ls m1.npy m2.npy run/point-1/n.npy");
}

TEST_F(SubmitChecks, TextThatACommaCutsMustBeQuoted) {
  for (const std::string text :
       {"options: {formula: mean(x, axis=0)}", "options: {formula: min(x), max(x)}",
        "options: {formula: x, columns: a,b}", "sweep: {formula: [mean(x, axis=0)]}"}) {
    EXPECT_THAT(refusal("workload: eval\n" + text),
                HasSubstr("at the comma; put the whole text in quotes"));
  }
  EXPECT_THAT(refusal("workload: eval\noptions: {formula: x[0]}"), HasSubstr("in quotes"));
  render("command: [find, ., (, -name, a, )]\nenv: {A: b, C: , D: null}", "--site local");
}

TEST_F(SubmitChecks, WarningsReachEveryView) {
  preamble = fmt::format("PATH='{}':$PATH", source_path("tests/batch/stand-ins"));
  folder.write("x.csv", "a,b\n1.5,2\n3,7.5\n");
  folder.write("job.yaml",
               "workload: knn\ninputs: [x.csv]\noptions: {k: 5, output: y.npy}\nrepeat: 2");
  const auto warns = ::testing::ContainsRegex("warning: [^\n]*-k is 5");
  EXPECT_THAT(ok("mkdir queue; gpubatch submit job.yaml --site pbs --run-dir queued 2>&1"), warns);
  // With a setup, the input need not be there for the dry run.
  const std::string late =
      ok("gpubatch submit job.yaml --site local --run-dir runs/packed --wait --set pack=true --set "
         "'inputs=[late.csv]' --set 'setup=[cp ~/x.csv ~/late.csv]' 2>&1");
  EXPECT_THAT(late, HasSubstr("warning: runs/packed/point-0 and 1 more: -k is 5"));
  for (const std::string view : {"status queued", "report queued", "status", "status runs/packed",
                                 "status runs/packed/point-1", "report runs/packed"}) {
    EXPECT_THAT(ok("gpubatch " + view), warns) << view;
  }
  EXPECT_THAT(ok("gpubatch report runs -o a.html && cat a.html"), warns);
  EXPECT_THAT(ok("gpubatch report runs -o a.csv && cat a.csv"), HasSubstr("-k is 5"));
  EXPECT_EQ(status("runs/packed")["warnings"].size(), 1);
}

}  // namespace
}  // namespace gpubatch::test
