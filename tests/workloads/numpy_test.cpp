// NumPy as an outside judge: it writes the inputs and the expected arrays, and reads our outputs.

#include "support/numpy_test.hpp"

namespace gpubatch::test {
namespace {

class BesideNumPy : public NumPyTest {};
GPUBATCH_ON_CPU_AND_GPU(BesideNumPy);

TEST_P(BesideNumPy, CovarianceOfFashionMnist) {
  const std::string images = fashion_mnist("train-images-idx3-ubyte.gz");
  GPUBATCH_NEEDS(std::filesystem::exists(images), "dataset-fashion-mnist")
  ASSERT_EQ(shell("gunzip <'" + images + "' >images", folder.path()).status, 0);
  run("cov images --dtype uint8 --shape 60000x784 --offset 16 -o cov.npy", 2);
  numpy(R"(
expected = np.cov(np.fromfile("images", np.uint8, offset=16).reshape(60000, 784).T)
deviations = np.sqrt(np.diag(expected))
assert (abs(np.load("cov.npy") - expected) / np.outer(deviations, deviations)).max() < 1e-12
)");
}

TEST_P(BesideNumPy, StatsAndCorrelationOfAFortranOrderedArray) {
  numpy("np.save('x.npy', np.asfortranarray(rng.normal(3, 2, (5003, 7)).round(1).astype('>f8')))");
  run("stats x.npy --per-column --histogram 70 --range 0:7 -o table.npy --record r.json");
  run("cov x.npy --correlation -o c.csv --chunk-size 10k");
  numpy(R"(
x = np.load("x.npy")
columns = [x.min(0), x.max(0), x.sum(0), x.mean(0), x.var(0, ddof=1), x.std(0, ddof=1)]
np.testing.assert_allclose(np.load("table.npy")[:, 3:].T, columns, rtol=1e-12)
assert json.load(open("r.json"))["result"]["histogram"] == np.histogram(x, 70, (0, 7))[0].tolist()
np.testing.assert_allclose(np.loadtxt("c.csv", delimiter=","), np.corrcoef(x.T), atol=1e-13)
)");
}

}  // namespace
}  // namespace gpubatch::test
