// Lists of matches that are long enough for every rank to keep, sort and write a part.

#include <fmt/format.h>

#include "support/program_test.hpp"

namespace gpubatch::test {
namespace {

class LongLists : public ProgramTest {
 protected:
  static constexpr size_t rows = 1500;
  static constexpr size_t pairs = rows * (rows - 1) / 2;
  static constexpr int stopped = 75;

  LongLists() {
    save("codes.npy", TestArray::random(DType::uint8, {rows, 4}, 128, 60));
    save("x.npy", TestArray::random(DType::float32, {rows, 3}));
  }

  [[nodiscard]] std::vector<std::string> saved_parts() const {
    std::vector<std::string> parts;
    for (const auto& file : std::filesystem::directory_iterator(folder / "saved")) {
      const std::string name = file.path().filename();
      if (name.starts_with("gpubatch.matches-")) parts.push_back("saved/" + name);
    }
    return parts;
  }

  /// Every pair matches.
  const std::string hamming = "hamming codes.npy --pairs --radius 32 --threads 1 --streams 1";
};
GPUBATCH_ON_CPU_AND_GPU(LongLists);

TEST_P(LongLists, EachRankWritesItsShareOfTheBytesOfOne) {
  EXPECT_EQ(result(hamming + " -o alone.npy --verify")["matches"], pairs);
  for (const size_t ranks : {2U, 5U}) {
    const Json record = run(hamming + " --chunk-size 1k -o shared.npy", ranks);
    EXPECT_TRUE(folder.read("shared.npy") == folder.read("alone.npy"));
    for (const Json& rank : record["ranks"])
      EXPECT_NEAR(rank["bytes_written"].get<double>() * static_cast<double>(ranks) / (24 * pairs),
                  1, 0.25);
  }
}

TEST_P(LongLists, TwoOutputsInAnyFormatHoweverTheRanksWork) {
  const std::string job = "knn x.npy --pairs --radius 2 --chunk-size 4k";
  ASSERT_GT(result(job + " -o alone.csv --save-distances alone.npy --verify")["matches"], 300'000);
  for (const char* way : {"", "--distribute scatter", "--threads 3"}) {
    run(fmt::format("{} -o shared.csv --save-distances shared.npy {}", job, way), 3);
    EXPECT_TRUE(folder.read("shared.csv") == folder.read("alone.csv")) << way;
    EXPECT_TRUE(folder.read("shared.npy") == folder.read("alone.npy")) << way;
  }
  run(job + " --save-distances only.npy", 3);
  EXPECT_TRUE(folder.read("only.npy") == folder.read("alone.npy"));
}

TEST_P(LongLists, TheLimitIsOnTheMatchesOfAllRanks) {
  const std::string job = hamming + " --chunk-size 1k --max-matches ";
  EXPECT_EQ(result(job + std::to_string(pairs), 3)["matches"], pairs);
  expect_refusal(job + std::to_string(pairs - 1), "more than --max-matches", 3);
}

TEST_P(LongLists, ARankWithNoFolderForThemSendsThemOn) {
  folder.write(
      "start.sh",
      "[[ ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} == 0 ]] || export TMPDIR=$PWD/absent\nexec \"$@\"");
  const Outcome outcome = shell(
      mpirun(2) + "bash start.sh " + command(hamming + " --chunk-size 1k --verify"), folder.path());
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_P(LongLists, WhatNoSaveNamesIsRemovedByTheNextRun) {
  save("codes.npy", TestArray::random(DType::uint8, {2 * rows, 4}, 128, 60));
  const std::string job = hamming + " --chunk-size 4k --checkpoint saved --time-limit 0s";
  ASSERT_EQ(attempt(job, 2).status, stopped);
  const std::string part = saved_parts().at(0);
  const std::string sound = folder.read(part);
  folder.write(part, sound + "found after the save");
  folder.write("saved/gpubatch.matches-0123456789abcdef", "of a run that was killed");
  ASSERT_EQ(attempt(job).status, stopped);
  EXPECT_EQ(saved_parts(), std::vector{part});
  EXPECT_TRUE(folder.read(part) == sound);
}

TEST_P(LongLists, PartsAreCheckedAndResumeOnAnyNumberOfRanks) {
  save("codes.npy", TestArray::random(DType::uint8, {2 * rows, 4}, 128, 60));
  const std::string job = hamming + " --chunk-size 4k -o out.npy --checkpoint saved";
  for (const size_t ranks : {4U, 2U})
    ASSERT_EQ(attempt(job + " --time-limit 0s", ranks).status, stopped);
  const std::vector<std::string> parts = saved_parts();
  ASSERT_EQ(parts.size(), 4U);
  for (const std::string& part : parts) {
    const std::string sound = folder.read(part);
    std::string flipped = sound;
    flipped.back() ^= 1;
    folder.write(part, flipped);
    expect_refusal(job, part + " is not as it was saved", 3);
    folder.write(part, sound);
  }
  std::filesystem::rename(folder / parts[0], folder / "aside");
  expect_refusal(job, parts[0] + " is not as it was saved");
  std::filesystem::rename(folder / "aside", folder / parts[0]);

  run(hamming + " -o alone.npy");
  ASSERT_EQ(shell("cp -r saved copy", folder.path()).status, 0);
  for (const size_t ranks : {1U, 3U}) {
    EXPECT_GT(run(job, ranks)["tasks"]["resumed"], 0);
    EXPECT_TRUE(folder.read("out.npy") == folder.read("alone.npy"));
    EXPECT_EQ(shell("ls -A saved; cp copy/* saved; rm out.npy", folder.path()).out,
              "gpubatch.lock\n");
  }
}

}  // namespace
}  // namespace gpubatch::test
