#include <fmt/format.h>

#include "support/numpy_test.hpp"

namespace gpubatch::test {
namespace {

/// The definition, in NumPy: float64 sums from the first column to the last.
constexpr const char* plain_search = R"(
def distances(q, x, metric):
    q, x = q.astype("f8"), x.astype("f8")
    def total(term):
        return sum(term(q[:, None, i], x[None, :, i]) for i in range(x.shape[1]))
    if metric == "l2":
        return np.sqrt(total(lambda a, b: (a - b) ** 2))
    products = total(lambda a, b: a * b)
    if metric == "dot":
        return -products
    norms = np.sqrt(total(lambda a, b: a * a) * total(lambda a, b: b * b))
    return (1 - products / norms).clip(0, 2)

def saved(name, metric):
    return np.load(name + ".npy"), np.load(name + "-d.npy") * (-1 if metric == "dot" else 1)

def expect_nearest(name, apart, metric):
    found, found_apart = saved(name, metric)
    order = apart.argsort(1, kind="stable")[:, :found.shape[1]]
    assert found.dtype == "i8" and np.array_equal(found, order), name
    assert np.array_equal(found_apart, np.take_along_axis(apart, order, 1)), name

def expect_within(name, apart, within, metric):
    found, found_apart = saved(name, metric)
    query, index = np.nonzero(within)
    order = np.lexsort((index, apart[within], query))
    assert len(order) and np.array_equal(found, np.stack([query, index], 1)[order]), name
    assert np.array_equal(found_apart, apart[within][order]), name
)";

class Knn : public NumPyTest {
 protected:
  static std::vector<std::string> filters() {
    return on_gpu() ? std::vector<std::string>{"best", "blas"} : std::vector<std::string>{"best"};
  }

  void search(const std::string& arguments, const std::string& name) const {
    run(fmt::format("knn {0} -o {1}.npy --save-distances {1}-d.npy", arguments, name));
  }

  /// `rows` is NumPy for 4200 rows, given normal ones in `x`. The last 150 become the queries. The
  /// radius is one of the distances, so that it must be inclusive.
  void expect_plain_answers(const std::string& rows) const {
    numpy(fmt::format(R"({}
x = rng.normal(size=(4200, 70))
x = {}
np.save("db", x[:-150]); np.save("q", x[-150:])
for metric in "l2", "cosine", "dot":
    apart = distances(x[-150:], x[:-150], metric)
    np.save(metric, apart)
    radius = np.sort(apart, None)[2000] * (-1 if metric == "dot" else 1)
    open(metric + ".txt", "w").write(repr(float(radius) + 0))
)",
                      plain_search, rows));
    std::string checks = plain_search;
    for (const std::string metric : {"l2", "cosine", "dot"}) {
      for (const std::string& filter : filters()) {
        const std::string job =
            fmt::format("db.npy --queries q.npy --metric {} --filter {} ", metric, filter);
        const std::string radius = folder.read(metric + ".txt");
        search(job + "-k 10 --chunk-size 600k", fmt::format("k-{}-{}", metric, filter));
        search(fmt::format("{}--radius={}", job, radius), fmt::format("r-{}-{}", metric, filter));
        checks += fmt::format(R"(
apart = np.load("{0}.npy")
expect_nearest("k-{0}-{1}", apart, "{0}")
expect_within("r-{0}-{1}", apart, apart <= {2} * (-1 if "{0}" == "dot" else 1), "{0}")
)",
                              metric, filter, radius);
      }
    }
    numpy(checks);
  }
};
GPUBATCH_ON_CPU_AND_GPU(Knn);

TEST_P(Knn, GivesTheTextbookAnswerInEveryMode) {
  folder.write("db.csv", "x,y\n0,0\n3,4\n6,8\n3,4\n-20,0\n");
  folder.write("q.csv", "x,y\n3,0\n");
  const auto rows = [&](const std::string& mode) {
    run("knn db.csv -o out.csv " + mode, 2);
    return folder.read("out.csv");
  };
  EXPECT_EQ(rows("--queries q.csv -k 3 --save-distances d.npy"), "0,1,3\n");
  EXPECT_THAT(load("d.npy").values, ElementsAre(3, 4, 4));
  EXPECT_EQ(rows("--queries q.csv -k 2 --metric dot --save-distances d.npy"), "2,1\n");
  EXPECT_THAT(load("d.npy").values, ElementsAre(18, 9));
  EXPECT_EQ(rows("-k 1"), "1\n3\n1\n1\n0\n");
  EXPECT_EQ(rows("--queries q.csv --radius 3"), "query,index\n0,0\n");
  EXPECT_EQ(rows("--queries q.csv --radius 10 --metric dot"), "query,index\n0,2\n");
  EXPECT_EQ(rows("--pairs --radius 5"), "query,index\n0,1\n0,3\n1,3\n1,2\n2,3\n");
  EXPECT_EQ(rows("--groups --radius 4.9"), "0\n1\n2\n1\n4\n");
  EXPECT_EQ(result("knn db.csv --groups --radius 5"),
            Json::parse(R"({"rows": 5, "columns": 2, "groups": 2, "largest_group": 4})"));
  EXPECT_EQ(result("knn db.csv --queries q.csv --radius 1 -o none.npy --verify"),
            Json::parse(R"({"rows": 5, "queries": 1, "columns": 2, "matches": 0})"));
  EXPECT_EQ(load("none.npy").shape, Shape({0, 2}));

  EXPECT_THAT(run("knn db.csv -k 9 -o all.npy --verify")["warnings"].dump(),
              HasSubstr("only 4 neighbours"));
  EXPECT_EQ(load("all.npy").shape, Shape({5, 4}));
}

TEST_P(Knn, IsExactOnRandomRows) { expect_plain_answers("x.astype('f4')"); }
TEST_P(Knn, IsExactFarFromTheOrigin) { expect_plain_answers("x + 1e9"); }
TEST_P(Knn, IsExactInTwoDistantClusters) {
  expect_plain_answers("x + 1e5 * rng.choice([-1, 1], (4200, 1))");
}
TEST_P(Knn, IsExactWhereScalesDifferBy1e24) {
  expect_plain_answers("(x * 10 ** rng.uniform(-12, 12, (4200, 1))).astype('f4')");
}
TEST_P(Knn, IsExactBeyondTheRangesOfFloat16AndFloat32) {
  expect_plain_answers("x * rng.choice([1e-70, 1e-40, 1e-9, 1e6, 1e40, 1e70], (4200, 1))");
}
TEST_P(Knn, IsExactInMassesOfEqualRows) {
  expect_plain_answers("x[rng.integers(0, 9, 4200) ** 2 % 7].astype('f2')");
}
TEST_P(Knn, IsExactAmongCopiesThatDifferInTheSeventhDigit) {
  expect_plain_answers("(x[np.arange(4200) % 5] * (1 + 3e-7 * x)).astype('f4')");
}
TEST_P(Knn, IsExactAmongTies) { expect_plain_answers("np.sign(x).astype('i1')"); }
TEST_P(Knn, IsExactWhereEachRowIsNearerThanTheLast) {
  expect_plain_answers("x + 0.3 * np.arange(4200)[:, None]");
}

TEST_P(Knn, LosesNeighboursWithoutItsBound) {
  // One row in a hundred has a product with the query that is just above zero.
  numpy(R"(
q, x = rng.normal(size=(1, 96)), rng.normal(size=(8000, 96))
x += (np.where(np.arange(8000) % 100, -1, 1e-12)[:, None] - x @ q.T / (q @ q.T)) * q
np.save("db", x); np.save("q", q)
)");
  for (const std::string& filter : filters()) {
    const std::string job = "unbounded db.npy q.npy --filter " + filter + " --error-scale ";
    EXPECT_EQ(result(job + "1")["matches"], 80);
    EXPECT_LT(result(job + "0")["matches"], 70);
  }
}

TEST_P(Knn, TheGraphPairsAndGroupsAreTheReferences) {
  numpy(R"(
x = rng.normal(size=(300, 33))[rng.integers(0, 300, 1500)]
x += rng.choice([0, 0.05, 0.2], (1500, 1)) * rng.normal(size=x.shape)
x[700:900] = x[0]
np.save("db", x.astype("f4"))
)");
  const std::string job = "knn db.npy --verify --chunk-size 150k --metric ";
  for (const auto& [metric, radius] : {std::pair{"l2", 0.4}, {"cosine", 0.01}, {"dot", 45}}) {
    SCOPED_TRACE(metric);
    run(fmt::format("{}{} -k 7 --save-distances d.npy", job, metric));
    EXPECT_GT(result(fmt::format("{}{} --pairs --radius {}", job, metric, radius))["matches"], 50);
    const Json groups = result(fmt::format("{}{} --groups --radius {}", job, metric, radius));
    EXPECT_GT(groups["groups"], 100);
    EXPECT_GT(groups["largest_group"], 3);
  }
}

TEST_P(Knn, EqualRowsAreNotAGroupUnderDotUnlessTheirProductSaysSo) {
  save("db.npy", {DType::float32, {2000, 1}, Values(2000, 2)});
  EXPECT_EQ(result("knn db.npy --groups --metric dot --radius 5")["groups"], 2000);
  EXPECT_EQ(result("knn db.npy --groups --metric dot --radius 4")["groups"], 1);
}

TEST_P(Knn, TakesEveryTypeAndWidth) {
  const std::vector<DType> types = npy_dtypes();
  const std::vector<size_t> widths{1, 2, 3, 31, 63, 64, 65, 128, 129, 257, 300, 1031};
  for (size_t i = 0; i < types.size(); ++i) {
    const size_t width = widths[i % widths.size()];
    SCOPED_TRACE(width);
    save("db.npy", TestArray::random(types[i], {777, width}, 0, 40));
    save("q.npy", TestArray::random(types[(i + 5) % types.size()], {9, width}, 0, 40, 2));
    run("knn db.npy --queries q.npy -k 3 --verify --save-distances d.npy");
  }
}

TEST_P(Knn, TakesAnyK) {
  save("db.npy", TestArray::random(DType::float32, {30'011, 5}));
  save("q.npy", TestArray::random(DType::float32, {19, 5}, 0, 1, 2));
  for (const int k : {1, 33, 100, 1000, 4096, 10'000}) {
    run(fmt::format("knn db.npy --queries q.npy -k {} --verify --chunk-size 2m", k),
        k > 100 ? 2 : 1);
  }
}

TEST_P(Knn, GivesTheSameBitsEverywhere) {
  save("db.npy", TestArray::random(DType::int8, {2500, 20}, 0, 2));
  const std::string job = "knn db.npy --chunk-size 100k ";
  for (const char* mode : {"-k 20 --metric cosine", "--pairs --radius 6", "--groups --radius 6"}) {
    expect_same_bits_everywhere(job + mode);
    run(job + mode + " --filter none --expect first.npy");
  }
}

TEST_P(Knn, ResumesWithLittleMoreDiskThanItsResult) {
  save("db.npy", TestArray::random(DType::float32, {3000, 8}));
  const std::string job = "knn db.npy -k 50 --chunk-size 200k ";
  run(job + "-o whole.npy --save-distances whole-d.npy");
  const std::string resuming = job + "-o out.npy --save-distances out-d.npy --checkpoint saved ";
  for (size_t stop = 0; stop < 7; ++stop) {
    ASSERT_EQ(attempt(resuming + "--time-limit 0s --threads 1 --streams 1", 1 + stop % 2).status,
              75);
    size_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder / "saved"))
      bytes += file.file_size();
    EXPECT_LT(bytes, size_t{3000} * 50 * 16 + 8 * kib);
  }
  EXPECT_EQ(run(resuming)["tasks"]["resumed"], 10);
  EXPECT_TRUE(folder.read("out.npy") == folder.read("whole.npy"));
  EXPECT_TRUE(folder.read("out-d.npy") == folder.read("whole-d.npy"));
}

TEST_P(Knn, RefusesNeighboursThatWereDamagedInTheCheckpoint) {
  save("db.npy", TestArray::random(DType::float32, {100, 8}));
  const std::string job = "knn db.npy -k 2 --chunk-size 13k --checkpoint saved";
  for (int stop = 0; stop < 2; ++stop)
    ASSERT_EQ(attempt(job + " --time-limit 0s --threads 1 --streams 1").status, 75);
  std::string kept = folder.read("saved/gpubatch.nearest");
  kept.at(8) ^= 1;
  folder.write("saved/gpubatch.nearest", kept);
  expect_refusal(job, "the checkpoint is damaged");
}

TEST_P(Knn, ACrowdIsNoTrap) {
  numpy(R"(
x = rng.normal(size=(2, 4))[np.arange(12_000) % 2]
np.save("same", x); np.save("near", x + 1e-9 * rng.normal(size=x.shape))
)");
  expect_refusal("knn near.npy --pairs --radius 1e-3 --max-matches 1e5", "or use --groups", 2);
  for (const std::string name : {"same", "near"}) {
    const Json record = run("knn " + name + ".npy --groups --radius 1e-3");
    EXPECT_EQ(record["result"]["groups"], 2);
    EXPECT_THAT(record["warnings"].dump(),
                HasSubstr("the largest group has 6000 of the 12000 rows"));
  }
  run("knn same.npy -k 1 -o out.npy");
  EXPECT_THAT(load("out.npy").rows({11'998, 2}).values, ElementsAre(0, 1));
}

TEST_P(Knn, WritesGroundTruthThatBenchmarksRead) {
  save("db.npy", TestArray::random(DType::float32, {50, 4}));
  for (const std::string name : {"truth.npy", "truth.ivecs", "truth.ibin"})
    run("knn db.npy -k 3 -o " + name);
  numpy(R"(
truth = np.load("truth.npy")
assert np.array_equal(np.fromfile("truth.ivecs", "<i4").reshape(50, 4), np.c_[[3] * 50, truth])
assert np.fromfile("truth.ibin", "<i4", 152).tolist() == [50, 3, *truth.flat]
db = np.load("db.npy").astype("f8")
distances = np.fromfile("truth.ibin", "<f4", offset=152 * 4).reshape(50, 3)
assert np.allclose(distances, np.linalg.norm(db[truth] - db[:, None], axis=2), rtol=1e-6)
)");
}

TEST_P(Knn, NamesWhatIsWrong) {
  const TestArray good = TestArray::random(DType::float64, {400, 40});
  save("a.npy", good);
  const auto spoil = [&](long double value) {
    TestArray bad = good;
    bad.values[301 * 40 + 37] = value;
    std::fill_n(&bad.values[size_t{7} * 40], 40, 0);
    save("b.npy", bad);
  };
  spoil(NAN);
  expect_refusal("knn a.npy b.npy -k 1 -o out.npy", "b.npy, row 301, column 37 is NaN or infinite",
                 2);
  expect_refusal("knn a.npy --queries b.npy --radius 1", "b.npy, row 301, column 37 is NaN");
  spoil(-HUGE_VALL);
  expect_refusal("knn b.npy --groups --radius 1 --filter none", "row 301, column 37 is NaN or inf");
  spoil(1e200);
  expect_refusal("knn b.npy -k 1 --metric dot", "row 301, column 37 is beyond ±1e+150");
  spoil(1);
  expect_refusal("knn a.npy b.npy -k 1 --metric cosine", "b.npy, row 7 is zero");
  expect_refusal("knn a.npy --queries b.npy -k 1 --metric cosine", "b.npy, row 7 is zero");

  save("short.npy", {DType::float32, {1, 2}, {1, 2}});
  expect_refusal("knn a.npy --queries short.npy -k 1", "their rows differ in length");
  expect_refusal("knn short.npy -k 1", "has one row");
  expect_refusal("knn a.npy --radius 1", "give -k, with or without --queries");
  expect_refusal("knn a.npy --pairs --radius=-1", "never negative");
  expect_refusal("knn a.npy -k 1 --metric l1", "cosine");
  expect_refusal("knn a.npy --groups --radius 1 --save-distances d.npy", "no distances to save");
  expect_refusal("knn a.npy -k 2 --max-matches 799", "more than --max-matches 799");
}

}  // namespace
}  // namespace gpubatch::test
