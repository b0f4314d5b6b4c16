#include <cmath>
#include <numbers>

#include "support/numpy_test.hpp"

namespace gpubatch::test {
namespace {

class Pi : public NumPyTest {};
GPUBATCH_ON_CPU_AND_GPU(Pi);

TEST_P(Pi, HitsAreThoseOfAnIndependentPhilox) {
  run("pi --samples 100001 --seed 12345678901234567890 --chunk-size 70k --verify --record r.json",
      3);
  numpy(R"(
word, low = np.uint64(32), np.uint64(2**32 - 1)
c = [np.arange(50001, dtype=np.uint64)] + 3 * [np.zeros(50001, np.uint64)]
for i in range(10):
    k0 = np.uint64((12345678901234567890 + i * 0x9E3779B9) % 2**32)
    k1 = np.uint64(((12345678901234567890 >> 32) + i * 0xBB67AE85) % 2**32)
    p, q = c[0] * np.uint64(0xD2511F53), c[2] * np.uint64(0xCD9E8D57)
    c = [(q >> word) ^ c[1] ^ k0, q & low, (p >> word) ^ c[3] ^ k1, p & low]
points = np.stack(c, 1).astype(np.int64).reshape(-1, 2)[:100001] >> 1
assert json.load(open("r.json"))["result"]["hits"] == ((points**2).sum(1) < 2**62).sum()
)");
}

TEST_P(Pi, GivesTheSameHitsEverywhere) {
  const Json first = result("pi --samples 20000001 --verify");
  EXPECT_NEAR(first["estimate"], std::numbers::pi, 5 * first["standard_error"].get<double>());
  EXPECT_NEAR(first["standard_error"], 1.6422 / std::sqrt(2e7), 1e-6);
  EXPECT_EQ(result("pi --samples 20000001 --block-size 7 --threads 3 --round-time 0s", 2), first);
  EXPECT_EQ(result("pi --samples 20000001 --chunk-size 1000008", 5), first);
  EXPECT_EQ(result("pi --samples 1 --verify", 2)["hits"], 1);
}

TEST_P(Pi, CountsPointsNextToTheCircleExactly) {
  // Enough samples that some lie within a float's rounding of it.
  EXPECT_EQ(run("pi --samples 3e8 --verify")["checks"]["verify"]["passed"], true);
}

TEST_P(Pi, PlansPast1e15AndRefusesNoSamples) {
  const Json plan = Json::parse(attempt("pi --samples 1e19 --dry-run --json").out);
  EXPECT_EQ(plan["tasks"]["total"], on_gpu() ? 4'656'612'874U : 149'011'611'939U);
  expect_refusal("pi", "--samples N is required");
  expect_refusal("pi --samples 0", "at least 1");
}

}  // namespace
}  // namespace gpubatch::test
