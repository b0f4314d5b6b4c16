// Checkpoints outlive the release that wrote them.

#include <fmt/format.h>

#include <fstream>

#include "support/program_test.hpp"
#include "support/saved_state.hpp"

namespace gpubatch::test {
namespace {

class Upgrading : public ProgramTest {
 protected:
  /// Where the tests were built, unless they have been taken to another host.
  static std::string stored() {
    const std::string built = SOURCE_DIR "/tests/programs/format-1";
    return std::filesystem::exists(built)
               ? built
               : std::filesystem::absolute("tests/programs/format-1").string();
  }
};
GPUBATCH_ON_CPU_AND_GPU(Upgrading);

TEST_P(Upgrading, EveryWorkloadResumesFromFormat1) {
  ASSERT_EQ(shell("'" + stored() + "/make-inputs'", folder.path()).status, 0);
  std::ifstream jobs(stored() + "/jobs.txt");
  size_t count = 0;
  for (std::string job; std::getline(jobs, job); ++count) {
    SCOPED_TRACE(job);
    const std::string name = job.substr(0, job.find(' '));
    const Json unbroken = run(job);
    const std::string output = unbroken["options"].value("output", "");
    if (!output.empty()) std::filesystem::rename(folder / output, folder / ("unbroken-" + output));
    std::filesystem::copy(stored() + '/' + name, folder / name);

    // One more stop, so that what was read as format 1 is written as format 2.
    const std::string resuming = fmt::format("{} --checkpoint {}", job, name);
    const Outcome halted = attempt(resuming + " --time-limit 0s --threads 1 --streams 1 --json");
    ASSERT_EQ(halted.status, 75) << halted.err;
    EXPECT_EQ(Json::parse(halted.out)["tasks"]["resumed"], 3);
    const Json resumed = run(resuming + (name == "dot" || name == "pi" ? " --verify" : ""), 2);
    EXPECT_EQ(resumed["tasks"]["resumed"], 4);
    if (name == "cov" || name == "stats") {  // their floats follow the device that began them
      EXPECT_LT(worst_error(load(output).values, load("unbroken-" + output).values), 1e-14);
      continue;
    }
    EXPECT_EQ(resumed["result"], unbroken["result"]);
    EXPECT_TRUE(output.empty() || folder.read(output) == folder.read("unbroken-" + output));
  }
  EXPECT_EQ(count, 9U);
}

TEST_P(Upgrading, AListOfCandidatesResumesAsATableOfNeighbours) {
  ASSERT_EQ(shell("'" + stored() + "/make-inputs'", folder.path()).status, 0);
  const std::string job = "hamming codes.npy --queries codes.npy -k 2 --chunk-size 128 ";
  run(job + "-o unbroken.npy");
  std::filesystem::copy(stored() + "/nearest", folder / "saved");
  const std::string resuming = job + "-o out.npy --checkpoint saved";
  ASSERT_EQ(attempt(resuming + " --time-limit 0s --threads 1 --streams 1").status, 75);
  EXPECT_EQ(run(resuming, 2)["tasks"]["resumed"], 4);
  EXPECT_TRUE(folder.read("out.npy") == folder.read("unbroken.npy"));
}

TEST_P(Upgrading, ACovarianceOfBytesKeepsTheSmallerTasksOfFormat1) {
  ASSERT_EQ(shell("truncate -s 512M x.bin && touch -d @1700000000 x.bin", folder.path()).status, 0);
  const std::string job =
      "cov x.bin --dtype uint8 --shape -1x256 --time-limit 0s --threads 1 --streams 1 --json "
      "--checkpoint ";
  ASSERT_EQ(shell("mkdir saved && gzip -dc '" + stored() + "/bytes.state.gz' >saved/gpubatch.state",
                  folder.path())
                .status,
            0);
  EXPECT_EQ(Json::parse(attempt(job + "saved").out)["tasks"]["total"], 64);
  EXPECT_EQ(Json::parse(attempt(job + "fresh").out)["tasks"]["total"], 17);
}

TEST_P(Upgrading, FloatsWithAFillValueResumeAsTheFloat64ThatTheyWere) {
  std::filesystem::copy(stored() + "/filled", folder / "saved");
  ASSERT_EQ(shell("mv saved/filled.h5 . && touch -d @1700000000 filled.h5", folder.path()).status,
            0);
  const std::string job = "stats filled.h5:/x --chunk-size 64";
  if (attempt(job).err.find("has no HDF5") != std::string::npos)
    GTEST_SKIP() << "this build has no HDF5";
  EXPECT_EQ(run(job)["inputs"][0]["dtype"], "float32");

  const Json resumed = run(job + " --checkpoint saved", 2);
  EXPECT_EQ(resumed["inputs"][0]["dtype"], "float64");
  EXPECT_EQ(resumed["tasks"]["resumed"], 3);
  EXPECT_EQ(resumed["result"]["nan_count"], 2);
  EXPECT_EQ(resumed["result"]["sum"], 63 * 64 / 2 - 5 - 50);
}

TEST_P(Upgrading, TheTaskSizeComesFromTheCheckpointAndNotFromTheDefault) {
  save("x.npy", TestArray::random(DType::float32, {600, 40}));
  save("w.npy", TestArray::random(DType::float32, {40, 70}));
  save("row.npy", TestArray::random(DType::float32, {40}));
  save("codes.npy", TestArray::random(DType::uint8, {6000, 3}, 128, 60));
  for (const std::string job :
       {"stats x.npy", "cov x.npy", "add x.npy x.npy", "matvec x.npy row.npy", "matmul x.npy w.npy",
        "hamming codes.npy --pairs --radius 1"}) {
    SCOPED_TRACE(job);
    const Json small = run(job + " --chunk-size 4k -o small.npy");
    const std::string saving = job + " -o out.npy --checkpoint saved";
    ASSERT_EQ(attempt(saving + " --chunk-size 4k --time-limit 0s --threads 1").status, 75);
    // As if 4k had been the default of the release that began the job.
    edit_saved_state(folder, "saved/gpubatch.state", [](Json& state) {
      Json& identity = state["identity"];
      identity.erase(
          std::find(identity.begin(), identity.end(), Json::array({"--chunk-size", "4k"})));
    });
    EXPECT_EQ(run(saving)["tasks"]["total"], small["tasks"]["total"]);
    EXPECT_TRUE(folder.read("out.npy") == folder.read("small.npy"));
  }
}

}  // namespace
}  // namespace gpubatch::test
