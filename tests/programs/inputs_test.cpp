#include <fmt/format.h>

#include "support/program_test.hpp"

namespace gpubatch::test {
namespace {

class Inputs : public ProgramTest {};
GPUBATCH_ON_CPU_AND_GPU(Inputs);

TEST_P(Inputs, TextGivesTheBytesThatTheSameNumbersInNpyDo) {
  const TestArray array = TestArray::random(DType::float64, {5000, 5});
  save("a.npy", array);
  std::string text;
  for (size_t i = 0; i < array.values.size(); ++i) {
    text += fmt::format("{}{}", static_cast<double>(array.values[i]), i % 5 == 4 ? '\n' : ';');
  }
  folder.write("a.csv", text);
  const std::string options = " --columns 4,0-2 --chunk-size 10k -o ";
  const Json expected = result("cov a.npy" + options + "npy.npy");
  EXPECT_EQ(expected["columns"], 4);
  for (const char* distribution : {"read", "scatter"}) {
    EXPECT_EQ(result("cov a.csv" + options + "csv.npy --distribute " + distribution, 3), expected);
    EXPECT_EQ(folder.read("csv.npy"), folder.read("npy.npy"));
  }
}

TEST_P(Inputs, HeaderNamesReachTheOutputs) {
  folder.write("a.csv", "=x;kind;y, m\n1;a;8\n3;b;2\n5;c;2\n");
  expect_refusal("cov a.csv", "a.csv:2: column 1 ('kind') holds text, such as 'a'; --columns 0,2");
  EXPECT_EQ(result("cov a.csv --columns 0,2 -o c.csv --save-mean m.csv", 2)["names"],
            Json::array({"=x", "y, m"}));
  EXPECT_EQ(folder.read("c.csv"), "column,'=x,\"y, m\"\n'=x,4,-6\n\"y, m\",-6,12\n");
  EXPECT_EQ(folder.read("m.csv"), "column,mean\n'=x,3\n\"y, m\",4\n");
  EXPECT_EQ(run("cov a.csv --columns 0,2 --expect c.csv")["checks"]["expect"]["compared"], 4);
  EXPECT_EQ(result("stats a.csv --columns =x --per-column -o s.csv")["names"], Json::array({"=x"}));
  EXPECT_THAT(folder.read("s.csv"), HasSubstr("\n'=x,3,0,0,1,5,9,3,4,2\n"));
}

TEST_P(Inputs, NamedComponentsAndMeansProjectTheirTable) {
  folder.write("a.csv", "id,x,y\na,1,5\nb,3,5\nc,5,5\n");
  run("cov a.csv --columns x,y --pca 1 --save-components w.csv --save-mean m.csv");
  run("matmul a.csv w.csv --columns 'x,y;' --center m.csv -o scores.csv");
  EXPECT_EQ(folder.read("scores.csv"), "-2\n0\n2\n");
}

TEST_P(Inputs, ABadCellFarDownIsNamedByARunAndByADryRun) {
  std::string text;
  for (size_t line = 1; line <= 30'000; ++line) text += line == 29'000 ? "1.5,oops\n" : "1.5,2\n";
  folder.write("a.csv", text);
  const std::string message = "a.csv:29000: column 1 holds 'oops'";
  expect_refusal("stats a.csv -o s.csv --chunk-size 50k", message, 3);
  expect_refusal("stats a.csv --dry-run", message);
}

TEST_P(Inputs, ThousandsOfShardsNeedFewOpenFiles) {
  for (size_t i = 0; i < 3000; ++i) {
    const TestArray shard(DType::float64, {1, 2}, {static_cast<long double>(i), 1});
    folder.write(fmt::format("p{}.{}", i, i % 2 == 0 ? "npy" : "csv"),
                 i % 2 == 0 ? shard.npy() : fmt::format("x,y\n{},1\n", i));
  }
  const Outcome outcome =
      shell("ulimit -n 128 && " + command("stats 'p*' --per-column --chunk-size 4k --json", 2),
            folder.path());
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(Json::parse(outcome.out)["result"]["sum"], Json::array({2999 * 1500, 3000}));

  save("p1500.npy", {DType::float32, {1, 2}, {1, 2}});
  expect_refusal("stats 'p*'", "p1500.npy has 2 columns of float32");
}

}  // namespace
}  // namespace gpubatch::test
