#include <fmt/format.h>

#include <fstream>
#include <random>

#include "support/numpy_test.hpp"

namespace gpubatch::test {
namespace {

/// Near copies of a few centres, so that there are ties and matches at every small distance.
std::string clustered_codes(size_t count, size_t bytes, unsigned seed) {
  std::mt19937 random(seed);
  std::string codes;
  for (size_t i = 0; i < count; ++i) {
    std::minstd_rand centre(random() % 40 + 1);
    centre.discard(3);
    std::string code(bytes, '\0');
    for (char& byte : code) byte = static_cast<char>(centre() >> 8U);
    for (size_t flips = random() % 6; flips > 0; --flips) {
      char& byte = code[random() % bytes];
      byte = static_cast<char>(byte ^ 1 << random() % 8);
    }
    codes += code;
  }
  return codes;
}

class Hamming : public NumPyTest {
 protected:
  /// Writes db.bin and q.bin, and returns the start of a command that reads them.
  [[nodiscard]] std::string with_codes(size_t codes, size_t queries, size_t bytes) const {
    folder.write("db.bin", clustered_codes(codes, bytes, 1));
    folder.write("q.bin", clustered_codes(queries, bytes, 2));
    return fmt::format("hamming db.bin --dtype uint8 --shape -1x{} ", bytes);
  }
};
GPUBATCH_ON_CPU_AND_GPU(Hamming);

TEST_P(Hamming, GivesTheTextbookAnswerInEveryMode) {
  save("db.npy", {DType::uint64, {5}, {0b0111, 0b0000, 0b0001, 0b11110000, 0b0001}});
  save("q.npy", {DType::uint64, {2}, {0b0011, 0b11110000}});
  const auto rows = [&](const std::string& mode) {
    run("hamming db.npy -o out.csv " + mode, 2);
    return folder.read("out.csv");
  };
  const std::string header = "query,index,distance\n";
  EXPECT_EQ(rows("--queries q.npy --all"), "1,2,1,6,1\n7,4,5,0,5\n");
  EXPECT_EQ(rows("--queries q.npy -k 2"), header + "0,0,1\n0,2,1\n1,3,0\n1,1,4\n");
  EXPECT_EQ(rows("-k 1"), header + "0,2,2\n1,2,1\n2,4,0\n3,1,4\n4,2,0\n");
  EXPECT_THAT(run("hamming db.npy -k 5")["warnings"].dump(),
              HasSubstr("has only 4 neighbours to give"));
  EXPECT_EQ(rows("--queries q.npy --radius 0"), header + "1,3,0\n");
  EXPECT_EQ(rows("--pairs --radius 1"), header + "1,2,1\n1,4,1\n2,4,0\n");
  EXPECT_EQ(rows("--groups --radius 1"), "0\n1\n1\n3\n1\n");
  EXPECT_EQ(result("hamming db.npy --queries q.npy -k 99 --verify"),
            Json::parse(R"({"codes": 5, "queries": 2, "bits": 64, "matches": 10})"));
  EXPECT_EQ(result("hamming q.npy --pairs --radius 0 -o none.npy")["matches"], 0);
  EXPECT_EQ(load("none.npy").shape, Shape({0, 3}));
  run("hamming q.npy --pairs --radius 0 --expect none.npy");
  expect_refusal("hamming db.npy --pairs --radius 0 --expect none.npy", "the shape is 1x3, not 0x3",
                 1, 3);
}

TEST_P(Hamming, NeighboursAreTheReferencesAtEveryWidth) {
  for (const size_t bytes : {1U, 8U, 13U, 32U, 37U, 128U, 512U}) {
    const std::string job =
        with_codes(bytes < 100 ? 5003 : 1301, 71, bytes) + "--queries q.bin --verify ";
    EXPECT_EQ(result(job + "-k 37")["matches"], 71 * 37) << bytes;
    EXPECT_GT(result(job + fmt::format("--radius {}", bytes < 100 ? 3 : 4 * bytes - 20))["matches"],
              0)
        << bytes;
    EXPECT_EQ(result(job + "--all --chunk-size 9k")["bits"], 8 * bytes);
  }
}

TEST_P(Hamming, NoCodeIsItsOwnNeighbour) {
  for (const std::string more : {"-k 1", "-k 9 --chunk-size 4k", "-k 9 --popcount"})
    EXPECT_EQ(result(with_codes(1303, 1, 8) + "--verify " + more, 2)["queries"], 1303) << more;
}

TEST_P(Hamming, PairsAndGroupsAreTheReferencesAtEveryWidth) {
  for (const size_t bytes : {1U, 8U, 13U, 32U, 128U}) {
    const std::string job =
        with_codes(bytes < 100 ? 1303 : 601, 1, bytes) + "--verify --chunk-size 4k ";
    EXPECT_GT(result(job + "--pairs --radius 2")["matches"], 0) << bytes;
    EXPECT_GT(result(job + fmt::format("--groups --radius {}", bytes == 1 ? 0 : 2))["groups"], 30)
        << bytes;
  }
}

TEST_P(Hamming, EveryKernelFindsTheSame) {
  for (const size_t bytes : {8U, 16U, 32U, 75U}) {
    const std::string job = with_codes(3001, 2100, bytes) + "--queries q.bin -k 90 ";
    const Json widest = result(job + "-o widest.npy");
    EXPECT_EQ(result(job + "--popcount --expect widest.npy --block-size 100"), widest);
    for (const std::string simd : {"avx2 ", "baseline "}) {
      const std::string capped = "GPUBATCH_SIMD=" + simd + command(job + "--expect widest.npy");
      EXPECT_EQ(on_gpu() ? 0 : shell(capped, folder.path()).status, 0) << simd;
    }
  }
}

TEST_P(Hamming, TheLongestCodesMayBeEmptyOrFull) {
  const std::string job = with_codes(20, 1, 4096) + "--queries db.bin --verify ";
  std::ofstream(folder / "db.bin", std::ios::app)
      << std::string(4096, '\0') << std::string(4096, '\xff');
  EXPECT_EQ(result(job + "--radius 32768")["matches"], 22 * 22);
  EXPECT_EQ(result(job + "--radius 32767")["matches"], 22 * 22 - 2);
  EXPECT_GT(result(job + "--radius 16384")["matches"], 22);
}

// Enough in a task for a GPU to tighten its limits in stages. Equal codes overflow those.
TEST_P(Hamming, NeighboursAreTheReferencesInLongTasks) {
  for (const std::string codes : {"8 --fill bits", "136 --fill bits", "32 --fill 7"}) {
    run("generate --dtype uint8 -o db.npy --shape 7e5x" + codes);
    run("generate --dtype uint8 -o q.npy --seed 1 --shape 9x" + codes);
    EXPECT_EQ(result("hamming db.npy --queries q.npy -k 20 --verify")["matches"], 180) << codes;
  }
}

TEST_P(Hamming, NeighboursAreNumPys) {
  numpy(
      "np.save('db', rng.integers(0, 2**64, (3000, 2), np.uint64)); np.save('q', rng.integers(0, "
      "256, (40, 16), np.uint8))");
  run("hamming db.npy --queries q.npy -k 5 -o out.npy");
  numpy(R"(
distances = np.unpackbits(np.load("db.npy").view(np.uint8) ^ np.load("q.npy")[:, None], axis=2).sum(2)
order = distances.argsort(1, kind="stable")[:, :5]
assert np.load("out.npy").tolist() == [[q, i, distances[q, i]] for q in range(40) for i in order[q]]
)");
}

TEST_P(Hamming, TakesKOf10000) {
  EXPECT_EQ(result(with_codes(30'011, 19, 8) + "--queries q.bin -k 1e4 --verify", 2)["matches"],
            190'000);
}

TEST_P(Hamming, AFullHitBufferDropsNothing) {
  folder.write("same.bin", std::string(size_t{8} * 900, 'x'));
  const std::string job = "hamming same.bin --dtype uint64 --verify ";
  EXPECT_EQ(result(job + "--queries same.bin --radius 0")["matches"], 900 * 900);
  EXPECT_EQ(result(job + "--pairs --radius 99 --popcount")["matches"], 900 * 899 / 2);
  EXPECT_EQ(result(job + "--queries same.bin -k 300")["matches"], 900 * 300);
}

TEST_P(Hamming, AMillionEqualCodesAreNoTrap) {
  folder.write("same.bin", std::string(8'000'000, 'x'));
  const std::string job = "hamming same.bin --dtype uint64 ";
  expect_refusal(job + "--pairs --radius 0 --max-matches 1e6 -o out.npy", "or use --groups", 2);
  // Room for one pair a code, but not for one for each code of each task.
  const Outcome groups =
      shell("ulimit -f 20000; " + command(job + "--groups --radius 3 --json"), folder.path());
  EXPECT_EQ(Json::parse(groups.out)["result"]["groups"], 1);
  EXPECT_EQ(Json::parse(groups.out)["result"]["largest_group"], 1'000'000);
  EXPECT_THAT(groups.err, HasSubstr("the largest group has 1000000 of the 1000000 rows"));
  run(job + "--queries same.bin -k 1 -o out.npy");
  const TestArray nearest = load("out.npy");
  EXPECT_EQ(nearest.rows({999'999, 1}).values, Values({999'999, 0, 0}));
}

TEST_P(Hamming, IndexesPast2To32) {
  const size_t last = (size_t{1} << 32) + 6;
  folder.write("q.bin", "\177");
  folder.write("db.bin", "\77");
  std::filesystem::resize_file(folder / "db.bin", last);  // sparse
  std::ofstream(folder / "db.bin", std::ios::app) << '\177';
  run("hamming db.bin --dtype uint8 --queries q.bin -k 3 -o out.npy");
  EXPECT_THAT(load("out.npy").values, ElementsAre(0, last, 0, 0, 0, 1, 0, 1, 7));
}

TEST_P(Hamming, GivesTheSameBitsEverywhere) {
  const std::string job = with_codes(4001, 300, 13) + "--chunk-size 4k ";
  for (const char* mode : {"--queries q.bin -k 20", "--pairs --radius 1", "--groups --radius 2",
                           "--queries q.bin --all"}) {
    expect_same_bits_everywhere(job + mode);
  }
}

TEST_P(Hamming, HexLinesAreNumbers) {
  save("q.npy", {DType::uint64, {2}, {0x0123456789abcdef, 0xff}});
  for (const char* text :
       {"0123456789abcdef\n00000000000000ff\n", "0123456789ABCDEF\n00000000000000FF",
        "\xef\xbb\xbf"
        "0x0123456789abcdef\r\n0x00000000000000ff\r\n\r\n"}) {
    folder.write("db.txt", text);
    run("hamming db.txt --queries q.npy --radius 0 -o out.npy");
    EXPECT_THAT(load("out.npy").values, ElementsAre(0, 0, 0, 1, 1, 0)) << text;
  }
}

TEST_P(Hamming, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> texts{
      {std::string(40'000, 'f') + '\n', "db.txt:1: the line is too long"},
      {"00ff\nff\n00aa\n", "db.txt:2: expected 4 hex digits"},
      {"00ff\n00fg\n00aa\n", "db.txt:2: "},
      {"00ff\n\n00aa\n", "db.txt:2: "},
      {"00ff\n00aa1", "db.txt:2: "},
      {"hash\n00aa\n", "db.txt:1: "},
      {"\n", "holds no codes"}};
  for (const auto& [text, message] : texts) {
    folder.write("db.txt", text);
    expect_refusal("hamming db.txt --pairs --radius 1", message);
  }
  save("db.npy", {DType::uint64, {2}, {1, 2}});
  save("q.npy", {DType::uint8, {1, 2}, {1, 2}});
  save("f.npy", {DType::float64, {1}, {1}});
  expect_refusal("hamming db.npy --queries q.npy -k 1", "their codes have 64 and 16 bits");
  expect_refusal("hamming db.npy --queries f.npy -k 1", "holds floats");
  expect_refusal("hamming db.npy --queries db.npy -k 1 --radius 2", "give -k, with or without");
  expect_refusal("hamming db.npy --queries db.npy -k 2 --max-matches 3",
                 "more than --max-matches 3");
}

}  // namespace
}  // namespace gpubatch::test
