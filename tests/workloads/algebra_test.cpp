// add, dot, matvec and matmul.

#include <fmt/format.h>

#include "support/numpy_test.hpp"

namespace gpubatch::test {
namespace {

class Algebra : public NumPyTest {};
GPUBATCH_ON_CPU_AND_GPU(Algebra);

TEST_P(Algebra, GivesNumPysAnswersAndTypes) {
  using enum DType;
  const std::vector<std::pair<DType, DType>> pairs{
      {float32, float32}, {float64, float64}, {float16, float16},
      {uint8, float16},   {int16, float16},   {float32, int32},
      {int8, uint16},     {uint64, int32},    {boolean, boolean}};
  for (size_t i = 0; i < pairs.size(); ++i) {
    const auto [left, right] = pairs[i];
    const size_t depth = i % 2 == 0 ? 136 : 37;
    save(fmt::format("a{}.npy", i), TestArray::random(left, {53, depth}, 1, 9, 1));
    save(fmt::format("b{}.npy", i), TestArray::random(right, {53, depth}, 1, 9, 2));
    save(fmt::format("c{}.npy", i), TestArray::random(right, {depth, 29}, 1, 9, 3));
    save(fmt::format("x{}.npy", i), TestArray::random(right, {depth}, 1, 9, 4));
    for (const char* job :
         {"add a{0}.npy b{0}.npy -o add{0}.npy", "dot a{0}.npy b{0}.npy --record dot{0}.json",
          "matvec a{0}.npy x{0}.npy -o matvec{0}.npy",
          "matmul a{0}.npy c{0}.npy -o matmul{0}.npy"}) {
      run(fmt::format(fmt::runtime(job), i) + " --verify --chunk-size 3001");
    }
  }
  numpy(R"(
for i in range(9):
    a, b, c, x = (np.load(f"{name}{i}.npy") for name in "abcx")
    exact = "f" not in a.dtype.kind + b.dtype.kind
    dtype, wide = (np.int64, np.int64) if exact else (np.result_type(a, b), np.float64)
    a, b, c, x = (array.astype(wide) for array in (a, b, c, x))
    for name, expected in ("add", a + b), ("matvec", a @ x), ("matmul", a @ c):
        actual = np.load(f"{name}{i}.npy")
        assert (actual.dtype, actual.shape) == (dtype, expected.shape), (name, i)
        if exact or name == "add":
            assert (actual == expected.astype(dtype)).all(), (name, i)
        else:
            assert abs(actual - expected).max() <= 8 * np.finfo(dtype).eps * abs(expected).max(), (name, i)
    value = json.load(open(f"dot{i}.json"))["result"]["value"]
    assert isinstance(value, int) == exact
    assert abs(value - np.vdot(a, b)) <= 1e-14 * np.vdot(abs(a), abs(b))
)");
}

TEST_P(Algebra, MultipliesFortranOrderToTheSameBits) {
  save("a.npy", TestArray::random(DType::float64, {301, 211}));
  save("b.npy", TestArray::random(DType::float32, {211, 173}));
  numpy(R"(
for name in "ab":
    np.save(f"f{name}.npy", np.asfortranarray(np.load(f"{name}.npy")))
)");
  // With so little memory, the pieces of the last tiles begin and end within a row.
  const std::string options = " --chunk-size 200K --memory 1M";
  run("matmul a.npy b.npy -o c.npy --verify" + options);
  run("matmul fa.npy fb.npy -o fc.npy" + options);
  EXPECT_TRUE(folder.read("fc.npy") == folder.read("c.npy"));
}

TEST_P(Algebra, DotSumsFloat32InFloat64) {
  Values values(100'001, 1);
  values[0] = 0x1p20L;
  save("a.npy", {DType::float32, {values.size()}, values});
  EXPECT_EQ(result("dot a.npy a.npy")["value"], 0x1p40 + 100'000);
}

TEST_P(Algebra, IntegersAreExactWhereOnlyTheTermsOverflow) {
  const long double big = 0x1p63L;
  save("a.npy",
       {DType::uint64,
        {1, 7},
        {2 * big - 1, 2 * big - 1, 2 * big - 1, 2 * big - 1, 2 * big - 1, 2 * big - 1, big - 1}});
  save("x.npy", {DType::int64, {7}, {big - 1, big - 1, big - 1, 1 - big, 1 - big, 1 - big, -1}});
  EXPECT_EQ(result("dot a.npy x.npy --chunk-size 16 --verify", 2)["value"].dump(),
            "-9223372036854775807");
  for (const std::string job : {"matvec", "matmul"}) {
    run(job + " a.npy x.npy -o y.npy --chunk-size 16 --verify");
    EXPECT_THAT(load("y.npy").values, ElementsAre(1 - big)) << job;
  }
  save("u.npy", {DType::uint64, {1}, {2 * big - 1}});
  save("v.npy", {DType::int64, {1}, {-big}});
  run("add u.npy v.npy -o y.npy");
  EXPECT_THAT(load("y.npy").values, ElementsAre(big - 1));
}

TEST_P(Algebra, IntegerOverflowIsAnError) {
  save("a.npy", {DType::int64, {2, 2}, {1, 1, 1, 0x1p62L}});
  save("x.npy", {DType::int8, {2}, {0, 2}});
  expect_refusal("add a.npy a.npy -o y.npy", "overflows int64 at a.npy, row 1, column 1", 2);
  expect_refusal("dot a.npy a.npy", "overflows int64");
  expect_refusal("matvec a.npy x.npy -o y.npy", "row 1 of the product overflows int64");
  expect_refusal("matmul a.npy a.npy -o y.npy", "row 1, column 1 of the product overflows int64");
}

TEST_P(Algebra, ShapesThatDoNotFitAreBothNamed) {
  save("a.npy", TestArray::random(DType::float32, {4, 3}));
  save("b.npy", TestArray::random(DType::float64, {2, 6}));
  for (const std::string job : {"add", "dot", "matvec", "matmul"}) {
    expect_refusal(job + " a.npy b.npy",
                   "a.npy (4x3 of float32) and b.npy (2x6 of float64) do not fit");
  }
  expect_refusal("add a.npy", "the input B is missing");
}

TEST_P(Algebra, AProductLargerThanTheDiskIsRefusedBeforeTheWork) {
  folder.write("a.bin", std::string(30'000'000, '\1'));  // NOLINT(bugprone-string-constructor)
  expect_refusal("matmul a.bin a.bin --dtype uint8 --shape -1x1,1x3e7 -o y.npy", "free space");
}

TEST_P(Algebra, MatvecTakesRowsOfAnyLength) {
  for (const size_t columns : {1U, 3U, 2475U, 300'001U}) {
    save("a.npy", TestArray::random(DType::float32, {600'002 / columns, columns}));
    save("x.npy", TestArray::random(DType::float32, {columns}));
    EXPECT_EQ(result("matvec a.npy x.npy --verify --chunk-size 1M")["shape"][0], 600'002 / columns);
  }
}

TEST_P(Algebra, MatmulKeepsAllOfFloat32) {
  const long double fine = 1 + 0x1p-20L;  // TF32 would round this to 1
  Values identity(size_t{256} * 256);
  for (size_t i = 0; i < 256; ++i) identity[i * 257] = 1;
  save("a.npy", {DType::float32, {256, 256}, Values(identity.size(), fine)});
  save("i.npy", {DType::float32, {256, 256}, identity});
  ASSERT_EQ(shell("NVIDIA_TF32_OVERRIDE=1 " + command("matmul a.npy i.npy -o y.npy"), folder.path())
                .status,
            0);
  EXPECT_THAT(load("y.npy").values, ::testing::Each(fine));
}

TEST_P(Algebra, MatmulStreamsOperandsOfFourTimesItsMemory) {
  numpy("for name in 'ab': np.save(name, rng.normal(size=(1031, 1031)))");
  const Json record = run("matmul a.npy b.npy -o y.npy --memory 2M", 2);
  save("tiny.npy", TestArray::random(DType::float64, {8, 8}));
  expect_growth_within(record, "matmul tiny.npy tiny.npy -o tiny-out.npy", 2 * mib);
  EXPECT_LE(record["plan"]["gpu_bytes"], 2 * mib);
  numpy(
      "np.testing.assert_allclose(np.load('y.npy'), np.load('a.npy') @ np.load('b.npy'), "
      "atol=1e-11)");
}

TEST_P(Algebra, GivesTheSameBitsEverywhere) {
  save("a.npy", TestArray::random(DType::float32, {301, 515}));
  save("b.npy", TestArray::random(DType::float64, {515, 203}));
  save("x.npy", TestArray::random(DType::float64, {515}));
  expect_same_bits_everywhere("add a.npy a.npy --chunk-size 100k");
  expect_same_bits_everywhere("matvec a.npy x.npy --chunk-size 50k");
  expect_same_bits_everywhere("matmul a.npy b.npy --center x.npy --chunk-size 100k");
  const Json dot = result("dot b.npy b.npy --chunk-size 90k");
  EXPECT_EQ(result("dot b.npy b.npy --chunk-size 90k --threads 3 --block-size 1", 2), dot);
  EXPECT_EQ(result("dot b.npy b.npy --chunk-size 90k --distribute scatter --block-size 1000", 5),
            dot);
}

TEST_P(Algebra, BlockSizeWarnsWhereItHasNoEffect) {
  save("a.npy", TestArray::random(DType::float32, {3, 3}));
  const std::string warning = "--block-size has no effect";
  EXPECT_EQ(occurrences(attempt("matmul a.npy a.npy --block-size 64", 2).err, warning), 1U);
  EXPECT_EQ(occurrences(attempt("add a.npy a.npy --block-size 64").err, warning),
            on_gpu() ? 0U : 1U);
}

}  // namespace
}  // namespace gpubatch::test
