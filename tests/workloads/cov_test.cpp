#include <fmt/format.h>

#include <cmath>

#include "support/program_test.hpp"

namespace gpubatch::test {
namespace {

class Cov : public ProgramTest {};
GPUBATCH_ON_CPU_AND_GPU(Cov);

TEST_P(Cov, GivesTheTextbookAnswerOnMoreRanksThanRows) {
  save("a.npy", {DType::int8, {3, 2}, {1, 8, 3, 2, 5, 2}});
  EXPECT_EQ(
      result("cov a.npy -o c.csv --save-mean m.npy --chunk-size 1", 5),
      Json::parse(R"({"rows": 3, "columns": 2, "trace": 16, "matrix": [[4, -6], [-6, 12]]})"));
  EXPECT_THAT(attempt("cov a.npy --correlation").out, HasSubstr("[1 -0.866025]"));
  EXPECT_EQ(folder.read("c.csv"), "4,-6\n-6,12\n");
  EXPECT_THAT(load("m.npy").values, ElementsAre(3, 4));
  run("cov a.npy -o c.npy --ddof 0");
  EXPECT_EQ(load("c.npy").at(1, 1), 8);
}

TEST_P(Cov, WideRowsOfBytesLoseNothingToALargeMean) {
  // Nearly constant, at the end of the type's range.
  save("u.npy", TestArray::random(DType::uint8, {1301, 300}, 256, 0.5));
  save("i.npy", TestArray::random(DType::int8, {701, 256}, -9, 90));
  save("b.npy", TestArray::random(DType::boolean, {65, 319}));
  for (const std::string name : {"u", "i", "b"})
    run("cov " + name + ".npy --verify --rtol 1e-13 --chunk-size 100k");
}

TEST_P(Cov, AgreesWithTheReferenceAtOddShapes) {
  const std::vector<std::vector<size_t>> shapes{{2, 1},     {100'003, 1}, {50'021, 3}, {9001, 31},
                                                {3001, 65}, {1301, 300},  {611, 601}};
  for (const auto& shape : shapes) {
    SCOPED_TRACE(to_string(Shape(shape)));
    save("a.npy", TestArray::random(DType::float32, shape, 5, 2));
    EXPECT_EQ(result("cov a.npy --verify --chunk-size 1300k")["rows"], shape[0]);
  }
}

TEST_P(Cov, WideRowsAgreeWithTheReferenceWithAndWithoutAvx512) {
  TestArray array = TestArray::random(DType::float32, {1400, 557}, 5, 2);
  for (size_t row = 0; row < 520; ++row) array.values[557 * row + row] = NAN;  // a step and more
  save("a.npy", array);
  const std::string job = command("cov a.npy --nan omit --verify --rtol 1e-12");
  for (const std::string simd : {"GPUBATCH_SIMD=avx512 ", "GPUBATCH_SIMD=avx2 "})
    EXPECT_EQ(shell(simd + job, folder.path()).status, 0) << simd;
}

TEST_P(Cov, FitsInTheMemoryThatTheFirstReleaseNeeded) {
  save("a.npy", TestArray::random(DType::float32, {600, 784}));
  if (on_gpu()) GTEST_SKIP() << "the figure is the CPU's";
  EXPECT_EQ(result("cov a.npy --memory 14M")["columns"], 784);
}

TEST_P(Cov, AgreesWithTheReferenceInEveryType) {
  for (const DType dtype : npy_dtypes()) {
    SCOPED_TRACE(name_of(dtype));
    save("a.npy", TestArray::random(dtype, {1009, 3, 3}, 3, 40));
    EXPECT_EQ(result("cov a.npy --verify --chunk-size 3000")["columns"], 9);
  }
}

TEST_P(Cov, ALargeMeanOrADriftCostsNoAccuracy) {
  TestArray array = TestArray::random(DType::float64, {20'011, 6}, 1e6, 1);
  for (size_t row = 0; row < array.shape.rows(); ++row) array.values[6 * row] += 1e3L * row;
  array.values[1] = 0;
  save("a.npy", array);
  run("cov a.npy -o c.npy --verify --rtol 1e-13 --chunk-size 5000");
  EXPECT_NEAR(static_cast<double>(load("c.npy").at(5, 5)), 1, 0.05);
}

TEST_P(Cov, LargeIntegersKeepTheirSpread) {
  const long double base = 1.7e18L;
  for (const DType dtype : {DType::int64, DType::uint64}) {
    save("a.npy", {dtype, {3, 2}, {base + 1, base + 8, base + 3, base + 2, base + 5, base + 2}});
    run("cov a.npy -o c.csv --verify");
    EXPECT_EQ(folder.read("c.csv"), "4,-6\n-6,12\n");
  }
}

TEST_P(Cov, SinglePrecisionIsCloseButNotTheSame) {
  save("a.npy", TestArray::random(DType::float64, {5003, 70}, 1e6, 1));
  run("cov a.npy -o double.npy");
  run("cov a.npy -o single.npy --precision single --verify");
  const double error = worst_error(load("single.npy").values, load("double.npy").values);
  EXPECT_GT(error, 1e-10);
  EXPECT_LT(error, 1e-5);
}

TEST_P(Cov, CorrelationHasOnesOnItsDiagonalAndNanForAConstant) {
  save("a.npy", {DType::float64, {3, 3}, {1, -2, 0.1, 2, -4, 0.1, 3, -6, 0.1}});
  run("cov a.npy --correlation --verify -o c.csv");
  EXPECT_EQ(folder.read("c.csv"), "1,-1,nan\n-1,1,nan\nnan,nan,nan\n");
}

TEST_P(Cov, NamesTheFirstNonFiniteValueOrOmitsItsRow) {
  const TestArray clean = TestArray::random(DType::float32, {400, 5});
  TestArray dirty(DType::float32, {200, 5}, Values(1000, 1));
  dirty.values[3] = NAN;
  for (size_t row = 1; row < 200; ++row) dirty.values[5 * row + row % 5] = HUGE_VALL;
  save("p1.npy", clean.rows({0, 130}));
  save("p2.npy", dirty);
  save("p3.npy", clean.rows({130, 270}));
  save("clean.npy", clean);
  folder.write("c.npy", "precious");
  expect_refusal("cov 'p?.npy' -o c.npy --chunk-size 1000", "p2.npy, row 0, column 3 is NaN", 3);
  EXPECT_EQ(folder.read("c.npy"), "precious");

  run("cov clean.npy -o expected.npy");
  const Json cov =
      result("cov 'p?.npy' --nan omit --chunk-size 1000 --verify --expect expected.npy", 2);
  EXPECT_EQ(cov["rows"], 400);
  EXPECT_EQ(cov["omitted_rows"], 200);
  expect_refusal("cov p2.npy --nan omit -o c.npy", "has 0 finite rows");
}

TEST_P(Cov, RefusesWhatHasNoAnswer) {
  save("row.npy", {DType::float64, {1, 2}, {1, 2}});
  expect_refusal("cov row.npy", "has 1 row, but --ddof 1 needs more");
  save("huge.npy", {DType::float64, {2, 1}, {1e200, -1e200}});
  expect_refusal("cov huge.npy", "overflows float64");
  folder.write("wide.bin", std::string(4'000'000, '\1'));
  expect_refusal("cov wide.bin --dtype uint8 --shape 2x2e6", "bytes) of host memory");
}

TEST_P(Cov, GivesTheSameBitsEverywhere) {
  save("narrow.npy", TestArray::random(DType::float64, {30'011, 5}, 1e6, 1));
  expect_same_bits_everywhere("cov narrow.npy --chunk-size 110k");
  for (const size_t columns : {530U, 560U}) {  // with AVX-512, by tiles and by strips
    save("wide.npy", TestArray::random(DType::float32, {4001, columns}, 3, 1));
    expect_same_bits_everywhere("cov wide.npy --chunk-size 1200k");
  }
}

TEST_P(Cov, GivesTheSameBitsFromOneFileOrMany) {
  const TestArray array = TestArray::random(DType::float32, {2003, 37});
  save("whole.npy", array);
  const Split parts{{0, 2003}, 171};
  for (size_t i = 0; i < parts.parts(); ++i)
    folder.write(fmt::format("p{}.bin", i), array.rows(parts[i]).raw());
  run("cov whole.npy -o one.npy --chunk-size 30k");
  run("cov 'p*.bin' --dtype float32 --shape -1x37 -o many.npy --chunk-size 30k", 3);
  EXPECT_TRUE(folder.read("one.npy") == folder.read("many.npy"));
}

TEST_P(Cov, GivesTheSameBitsInLittleMemory) {
  save("a.npy", TestArray::random(DType::float32, {4001, 530}));
  const std::string job = "cov a.npy --chunk-size 300k ";
  const Json roomy = run(job + "-o roomy.npy --threads 4");
  const Json tight = run(job + "-o tight.npy --memory 16M --threads 4");
  save("tiny.npy", TestArray::random(DType::float32, {8, 8}));
  expect_growth_within(tight, "cov tiny.npy -o tiny-out.npy", 16 * mib);
  EXPECT_LE(tight["plan"]["gpu_bytes"], 16 * mib);
  EXPECT_LT(tight["plan"]["lanes"], roomy["plan"]["lanes"]);
  EXPECT_EQ(roomy["plan"]["merges_on_gpu"], on_gpu());
  EXPECT_EQ(tight["plan"]["merges_on_gpu"], false);
  EXPECT_TRUE(folder.read("roomy.npy") == folder.read("tight.npy"));
}

}  // namespace
}  // namespace gpubatch::test
