#include "support/numpy_test.hpp"

namespace gpubatch::test {
namespace {

class Pca : public NumPyTest {};
GPUBATCH_ON_CPU_AND_GPU(Pca);

TEST_P(Pca, ComponentsAndProjectionAreNumPys) {
  numpy(
      "np.save('x.npy', (rng.normal(size=(2003, 41)) @ rng.normal(size=(41, 41)) + "
      "50).astype('f4'))");
  run("cov x.npy --pca 5 --save-components w.npy --save-mean m.npy --record r.json", 2);
  run("matmul x.npy w.npy --center m.npy -o y.npy --verify", 3);
  numpy(R"(
x = np.load("x.npy").astype(float)
values, vectors = np.linalg.eigh(np.cov(x.T))
values, vectors = values[::-1], vectors[:, :-6:-1]
vectors *= np.sign(vectors[abs(vectors).argmax(0), range(5)])
result = json.load(open("r.json"))["result"]
np.testing.assert_allclose(result["eigenvalues"], values, atol=1e-11)
np.testing.assert_allclose(result["explained_variance"], values[:5].sum() / values.sum())
np.testing.assert_allclose(np.load("w.npy"), vectors, atol=1e-11)
np.testing.assert_allclose(np.load("y.npy"), (x - x.mean(0)) @ vectors, atol=1e-9)
)");
}

TEST_P(Pca, GivesTheSameBitsOnAnyThreadCount) {
  save("x.npy", TestArray::random(DType::float32, {900, 300}));
  const Json first =
      result("cov x.npy --pca 300 --save-components a.npy --threads 1 --chunk-size 200k");
  EXPECT_EQ(result("cov x.npy --pca 300 --save-components b.npy --threads 4 --chunk-size 200k", 3),
            first);
  EXPECT_TRUE(folder.read("a.npy") == folder.read("b.npy"));
}

TEST_P(Pca, ALargeMatrixIsSolvedByAllCoresOrTheGpuToTheSameBits) {
  numpy("np.save('x.npy', rng.integers(0, 256, (1300, 1100), 'u1'))");
  const std::string job = "cov x.npy --pca 4 --save-components ";
  EXPECT_EQ(result(job + "w.npy --threads 1 --record r.json"),
            result(job + "again.npy --threads 5"));
  EXPECT_TRUE(folder.read("w.npy") == folder.read("again.npy"));
  numpy(R"(
c, w = np.cov(np.load("x.npy").T), np.load("w.npy")
values = np.array(json.load(open("r.json"))["result"]["eigenvalues"])
np.testing.assert_allclose(values, np.linalg.eigvalsh(c)[::-1], atol=1e-8)
np.testing.assert_allclose(c @ w, w * values[:4], atol=1e-8)
np.testing.assert_allclose(w.T @ w, np.eye(4), atol=1e-12)
)");
}

TEST_P(Pca, EveryMethodGivesTheSameBitsEverywhere) {
  save("x.npy", TestArray::random(DType::float32, {500, 60}));
  for (const std::string method : {"covariance", "gram", "iteration"})
    expect_same_bits_everywhere("pca x.npy -k 3 --chunk-size 12k --method " + method);
}

TEST_P(Pca, AdviceOnNanTellsColumnsFromRows) {
  save("land.npy", {DType::float32, {3, 2}, {1, NAN, 2, NAN, 3, NAN}});
  save("gap.npy", {DType::float32, {3, 2}, {1, NAN, 2, 5, 3, 6}});
  expect_refusal("cov land.npy", "in every row; `gpubatch pca --nan drop-columns`");
  expect_refusal("cov land.npy --nan omit", "`gpubatch pca --nan drop-columns`");
  expect_refusal("cov gap.npy", "--nan omit drops such rows");
}

TEST_P(Pca, ShowsExplainedVarianceAndRefusesWhatHasNone) {
  save("x.npy", {DType::int8, {3, 2}, {1, 7, 2, 7, 3, 7}});
  EXPECT_THAT(attempt("cov x.npy --pca 1").out, HasSubstr("explained_variance  1\n"));
  expect_refusal("cov x.npy --pca 3", "--pca must be at most 2");
  expect_refusal("cov x.npy --save-components w.npy", "--save-components needs --pca");
  expect_refusal("cov x.npy --pca 1 --correlation -o c.npy", "column 1 is constant");
}

}  // namespace
}  // namespace gpubatch::test
