#include <fmt/format.h>

#include "support/program_test.hpp"

namespace gpubatch::test {
namespace {

class Generate : public ProgramTest {};
GPUBATCH_ON_CPU_AND_GPU(Generate);

TEST_P(Generate, BitsArePhiloxWords) {
  run("generate --shape 3 --dtype uint32 --fill bits -o a.npy");
  EXPECT_THAT(load("a.npy").values, ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c));
}

TEST_P(Generate, AgreesWithTheReferenceInEveryType) {
  for (const DType dtype : npy_dtypes()) {
    run(fmt::format("generate --shape 101x7 --dtype {} --seed 5 -o a.npy --chunk-size 100 --verify",
                    name_of(dtype)));
    EXPECT_EQ(load("a.npy").shape, Shape({101, 7}));
    EXPECT_EQ(load("a.npy").dtype, dtype);
  }
}

TEST_P(Generate, HasTheRightMoments) {
  run("generate --shape 1e6 --dtype float32 --fill normal -o a.npy --verify");
  const Json normal = result("stats a.npy");
  EXPECT_NEAR(normal["mean"], 0, 0.005);
  EXPECT_NEAR(normal["variance"], 1, 0.007);
  run("generate --shape 1e6 --dtype float64 --seed 9 -o a.npy");
  const Json uniform = result("stats a.npy");
  EXPECT_NEAR(uniform["variance"], 1.0 / 12, 0.0004);
  EXPECT_GE(uniform["min"], 0);
  EXPECT_LT(uniform["max"], 1);
}

TEST_P(Generate, FillsWithANumberThatTheTypeCanHold) {
  run("generate --shape 2x2 --dtype int64 --fill -9007199254740993 -o a.csv");
  EXPECT_EQ(occurrences(folder.read("a.csv"), "-9007199254740993"), 4U);
  expect_refusal("generate --shape 2 --dtype uint8 --fill 256 -o b.npy", "uint8 cannot hold 256");
  expect_refusal("generate --shape 2 --dtype int8 --fill normal -o b.npy", "needs a float");
  expect_refusal("generate --shape 1e17 --dtype uint8 -o b.npy", "free space");
}

TEST_P(Generate, GivesTheSameBitsEverywhere) {
  expect_same_bits_everywhere(
      "generate --shape 10007x9 --dtype float16 --fill normal --chunk-size 9k");
}

}  // namespace
}  // namespace gpubatch::test
