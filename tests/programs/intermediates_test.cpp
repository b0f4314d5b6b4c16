// Outputs that later passes read, through tests/chain.

#include <fmt/format.h>

#include <filesystem>

#include "support/program_test.hpp"

namespace gpubatch::test {
namespace {

class Intermediates : public ProgramTest {
 protected:
  Intermediates() {
    save("x.npy", x);
    std::filesystem::create_directory(folder / "spill");
  }

  void expect_right(const Json& record) const {
    Values expected = x.rows({rows - 1, 1}).values;
    for (size_t row = rows; row-- > 0;) {
      for (size_t column = 0; column < width; ++column) expected.push_back(x.at(row, column));
    }
    expected.insert(expected.end(), x.values.begin(), x.values.end());
    EXPECT_TRUE(load("out.npy").values == expected);
    EXPECT_EQ(record["result"]["diagonal"],
              static_cast<double>(x.at(rows - 1, 0) + x.at(rows - 2, 1)));
    EXPECT_TRUE(std::filesystem::is_empty(folder / "spill"));
    std::filesystem::remove(folder / "out.npy");
  }

  [[nodiscard]] std::string copies() const {
    return shell("stat -c %a saved/*intermediate*", folder.path()).out;
  }

  static constexpr size_t rows = 211;
  static constexpr size_t width = 1009;
  const TestArray x = TestArray::random(DType::int32, {rows, width}, 0, 1e6);
  const std::string job = "chain x.npy -o out.npy --chunk-size 100k ";
  const std::string tight = "--memory 400k --spill-dir spill ";
};
GPUBATCH_ON_CPU_AND_GPU(Intermediates);

TEST_P(Intermediates, StayInMemoryOrSpillOnAnyRanks) {
  const Json roomy = run(job + "--verify");
  expect_right(roomy);
  EXPECT_FALSE(roomy["plan"].contains("spilled_bytes"));
  EXPECT_EQ(roomy["plan"]["bytes_read"], 2 * sizeof(float) * rows * width);
  expect_right(run(job, 3));
  for (const auto& [ranks, options] : std::vector<std::pair<size_t, std::string>>{
           {1, ""}, {2, "--round-time 0s"}, {3, "--distribute scatter"}}) {
    const Json record = run(job + tight + options, ranks);
    expect_right(record);
    // Only two are alive at once.
    EXPECT_GT(record["plan"]["spilled_bytes"], 0);
    EXPECT_LE(record["plan"]["spilled_bytes"], 2 * sizeof(float) * rows * width);
  }
  EXPECT_EQ(attempt(job + "--dry-run").status, 0);
}

TEST_P(Intermediates, ResumeInAnyPassOnOtherRanksAndMemory) {
  const std::string saving =
      "chain x.npy -o out.npy --chunk-size 300k --threads 1 --streams 1 "
      "--checkpoint saved --time-limit 0s --json ";
  size_t stops = 0;
  Outcome outcome{};
  for (; stops < 60; ++stops) {
    outcome =
        attempt(saving + (stops % 2 == 0 ? "--memory 800k --spill-dir spill" : ""), 1 + stops % 3);
    if (outcome.status != 75) break;
    // Those of the loop's finished iterations are gone, and the others are private.
    EXPECT_THAT(copies(), testing::MatchesRegex("(600\n){1,5}"));
  }
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_GT(stops, 8);
  expect_right(Json::parse(outcome.out));
  EXPECT_EQ(copies(), "");
}

TEST_P(Intermediates, ADamagedCopyIsRefused) {
  ASSERT_EQ(attempt(job + "--checkpoint saved --time-limit 0s").status, 75);
  ASSERT_EQ(shell("printf damage | dd conv=notrunc of=saved/gpubatch.output-intermediate-1-1",
                  folder.path())
                .status,
            0);
  expect_refusal(job + "--checkpoint saved", "the checkpoint is damaged", 2);
}

TEST_P(Intermediates, AFullSpillDiskIsNamedAndLosesNoWork) {
  if (shell("unshare --map-root-user --mount true").status != 0)
    GTEST_SKIP() << "no file system can be mounted here";
  // It has room for the first intermediate, but not for the second.
  const std::string saving = job + tight + "--checkpoint saved ";
  const Outcome full = shell(
      fmt::format(
          "unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=1m none spill && {}'",
          command(saving)),
      folder.path());
  EXPECT_EQ(full.status, 2);
  EXPECT_THAT(full.err, testing::AllOf(HasSubstr("No space left"), HasSubstr("--spill-dir")));
  const Json record = run(saving, 2);
  expect_right(record);
  EXPECT_EQ(record["tasks"]["resumed"], 9);
}

TEST_P(Intermediates, DoNotSpillIntoMemoryUnasked) {
  if (shell("unshare --map-root-user --mount true").status != 0)
    GTEST_SKIP() << "no file system can be mounted here";
  const Outcome outcome =
      shell(fmt::format("unshare --map-root-user --mount sh -c 'mount -t tmpfs none spill && mount "
                        "-t tmpfs none /var/tmp && TMPDIR=$PWD/spill {}'",
                        command("chain x.npy --chunk-size 100k --memory 400k")),
            folder.path());
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err,
              testing::AllOf(HasSubstr("spill is in memory"), HasSubstr("--spill-dir")));
}

}  // namespace
}  // namespace gpubatch::test
