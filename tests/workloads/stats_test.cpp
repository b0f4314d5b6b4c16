#include <fmt/format.h>

#include <cmath>
#include <fstream>
#include <numeric>

#include "core/file.hpp"
#include "support/program_test.hpp"

namespace gpubatch::test {
namespace {

class Stats : public ProgramTest {};
GPUBATCH_ON_CPU_AND_GPU(Stats);

TEST_P(Stats, GivesTheTextbookAnswerOnMoreRanksThanRows) {
  save("a.npy", {DType::float32, {4}, {2, 1, 5, 4}});
  EXPECT_EQ(result("stats a.npy --chunk-size 4", 5), Json::parse(R"({
    "count": 4, "nan_count": 0, "inf_count": 0, "min": 1, "max": 5, "sum": 12, "mean": 3,
    "variance": 3.3333333333333335, "stddev": 1.8257418583505538})"));
  EXPECT_EQ(result("stats a.npy --ddof 0")["variance"], 2.5);
}

TEST_P(Stats, MatchesNistCertifiedValues) {
  for (const std::string name : {"Michelso", "NumAcc1", "NumAcc3", "PiDigits"}) {
    const auto path = public_data("nist_strd/" + name + ".txt");
    if (!path) GTEST_SKIP() << "GPUBATCH_TEST_DATA has no nist_strd folder";
    std::ifstream file(*path);
    std::vector<std::string> header(60);
    for (std::string& line : header) std::getline(file, line);
    const auto certified = [&](size_t line) {
      return std::stod(header[line - 1].substr(header[line - 1].rfind(':') + 1));
    };
    Values values;
    for (double value = 0; file >> value;) values.push_back(value);
    save("a.npy", {DType::float64, {values.size()}, values});

    const Json stats = result("stats a.npy --chunk-size 1000");
    EXPECT_NEAR(stats["mean"].get<double>() / certified(41), 1, 1e-14) << name;
    // Rounding NumAcc3 to float64 already moves its deviation by 3.5e-10.
    EXPECT_NEAR(stats["stddev"].get<double>() / certified(42), 1, name == "NumAcc3" ? 4e-10 : 2e-14)
        << name;
  }
}

TEST_P(Stats, AgreesWithTheReferenceInEveryType) {
  for (const DType dtype : npy_dtypes()) {
    SCOPED_TRACE(name_of(dtype));
    const TestArray array = TestArray::random(dtype, {30011, 7}, 3, 40);
    save("a.npy", array);
    const Json stats =
        result("stats a.npy --verify --chunk-size 100k --histogram 11 --range -9:77");
    const long double sum = std::accumulate(array.values.begin(), array.values.end(), 0.0L);
    EXPECT_NEAR(stats["sum"].get<double>(), static_cast<double>(sum), 1e-7);
  }
}

TEST_P(Stats, FindsNanAndInfinityDeepInALongTask) {
  for (const std::string dtype : {"float16", "float32", "float64"}) {
    run("generate --shape 5000003 --fill normal -o a.bin --dtype " + dtype);
    const auto plant = [&](size_t index, long double value) {
      const std::string bytes = TestArray(parse_dtype(dtype), {1}, {value}).raw();
      File::open_for_update(folder / "a.bin").write_text(index * bytes.size(), bytes);
    };
    const std::string job = "stats a.bin --chunk-size 1G --verify --dtype " + dtype;
    for (const size_t index : {0U, 2'000'001U, 4'900'000U}) plant(index, NAN);
    EXPECT_EQ(result(job)["nan_count"], 3) << dtype;
    plant(3'000'002, -HUGE_VALL);
    EXPECT_EQ(result(job)["min"], "-inf") << dtype;
  }
}

TEST_P(Stats, AgreesWithTheReferencePerColumn) {
  for (const size_t columns : {2U, 16U, 131U, 5003U}) {
    save("a.npy", TestArray::random(columns == 16 ? DType::int16 : DType::float32,
                                    {400'000 / columns + 1, columns}, 100, 9));
    EXPECT_EQ(result("stats a.npy --per-column --verify --chunk-size 700k")["mean"].size(),
              columns);
  }
}

TEST_P(Stats, ALargeMeanOrAnOutlierCostsNoAccuracy) {
  TestArray array = TestArray::random(DType::float64, {1'000'003}, 1e6, 1);
  save("a.npy", array);
  EXPECT_NEAR(result("stats a.npy --verify --rtol 1e-13 --chunk-size 1M")["stddev"], 1, 0.01);
  array.values[0] = -1e12;
  save("a.npy", array);
  EXPECT_EQ(result("stats a.npy --verify")["min"], -1e12);
}

TEST_P(Stats, IntegersStayExact) {
  const long double base = 0x1p62L;
  save("a.npy", {DType::int64, {3}, {base + 1, base + 3, base + 2}});
  const Json stats = result("stats a.npy");
  EXPECT_EQ(stats["min"].dump(), "4611686018427387905");
  EXPECT_EQ(stats["sum"].dump(), "13835058055282163718");
  EXPECT_EQ(stats["variance"], 1);
  EXPECT_FALSE(stats.contains("exact_sum"));
  EXPECT_EQ(result("stats a.npy a.npy")["exact_sum"], "27670116110564327436");
  save("b.npy", {DType::int64, {3, 2}, {1, -base, 2, -base, 3, -base - 1}});
  EXPECT_THAT(result("stats b.npy --per-column")["exact_sum"],
              ElementsAre("6", "-13835058055282163713"));
}

TEST_P(Stats, TheMeanSurvivesASumThatOverflows) {
  save("a.npy", {DType::float64, {3}, {1e308, 1e308, 1e307}});
  const Json stats = result("stats a.npy");
  EXPECT_EQ(stats["sum"], "inf");
  EXPECT_DOUBLE_EQ(stats["mean"], 7e307);
}

TEST_P(Stats, SkipsNanAndKeepsInfinity) {
  TestArray array(DType::float32, {100, 3}, Values(300, 2));
  for (size_t row = 0; row < 100; ++row) array.values[3 * row + 2] = NAN;
  array.values[0] = NAN;
  array.values[151] = -HUGE_VALL;
  save("a.npy", array);
  const Json stats = result("stats a.npy --per-column --verify -o t.csv");
  EXPECT_EQ(stats["min"], Json::parse(R"([2, "-inf", null])"));
  EXPECT_EQ(folder.read("t.csv"),
            "column,count,nan_count,inf_count,min,max,sum,mean,variance,stddev\n"
            "0,99,1,0,2,2,198,2,0,0\n1,100,0,1,-inf,2,-inf,-inf,nan,nan\n"
            "2,0,100,0,nan,nan,0,nan,nan,nan\n");
}

TEST_P(Stats, BinsHoldTheirLowerEdgeAndTheLastHoldsBoth) {
  save("a.npy", {DType::float64, {8}, {-1.5, -1, 0, 0.5, 1, 2, 2.5, NAN}});
  const Json stats = result("stats a.npy --histogram 3 --range -1:2");
  EXPECT_EQ(stats["histogram"], Json::parse("[1, 2, 2]"));
  EXPECT_EQ(stats["histogram_below"], 1);
  EXPECT_EQ(stats["histogram_above"], 1);
  run("stats a.npy --histogram 3 --range -1:2 --save-histogram h.csv");
  EXPECT_EQ(folder.read("h.csv"), "low,high,count\n-1,0,1\n0,1,2\n1,2,2\n");
  EXPECT_THAT(attempt("stats a.npy --histogram 3 --range -1:2 -o t.csv").err,
              HasSubstr("--save-histogram"));
  EXPECT_EQ(result("stats a.npy --histogram 30000 --range -1:2 --verify")["histogram"].back(), 1);
  expect_refusal("stats a.npy --histogram 3", "--histogram needs --range");
  expect_refusal("stats a.npy --histogram 3 --range 2:2", "LO must be below HI");
}

TEST_P(Stats, CountsPast2To32Elements) {
  const size_t count = (size_t{1} << 32) + 5;
  folder.write("a.bin", "\3");
  std::filesystem::resize_file(folder / "a.bin", count - 1);  // sparse
  std::ofstream(folder / "a.bin", std::ios::app) << '\177';
  const Json record = run("stats a.bin --dtype uint8");
  EXPECT_EQ(record["result"]["count"], count);
  EXPECT_EQ(record["result"]["sum"], 130);
  EXPECT_EQ(record["result"]["max"], 127);
  const double n = count;
  EXPECT_NEAR(record["result"]["variance"].get<double>() * (n - 1), 9 + 127 * 127 - 130 * 130 / n,
              1e-8);
}

TEST_P(Stats, SaysWhenThreadsCannotStart) {
  if (on_gpu()) GTEST_SKIP() << "CUDA does not start under a limit on memory";
  save("a.npy", TestArray::random(DType::float32, {100'003}));
  const Outcome outcome =
      shell("ulimit -s 65536 -v 4000000; " + command("stats a.npy --threads 256 --chunk-size 1k"),
            folder.path());
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot start another thread; give fewer --threads"));
}

TEST_P(Stats, GivesTheSameBitsEverywhere) {
  save("a.npy", TestArray::random(DType::float32, {50021, 5}, 1e3, 1));
  expect_same_bits_everywhere("stats a.npy --chunk-size 44000 --histogram 9 --range 998:1001");
  expect_same_bits_everywhere("stats a.npy --chunk-size 44000 --per-column");
}

TEST_P(Stats, GivesTheSameBitsWithAnyInstructionSet) {
  save("a.npy", TestArray::random(DType::float32, {100'003}));
  const Outcome plain =
      shell("GPUBATCH_SIMD=baseline " + command("stats a.npy --json"), folder.path());
  EXPECT_EQ(Json::parse(plain.out)["ranks"][0]["device"] == "CPU (baseline)", !on_gpu());
  EXPECT_EQ(Json::parse(plain.out)["result"], result("stats a.npy"));
}

}  // namespace
}  // namespace gpubatch::test
