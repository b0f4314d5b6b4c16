#include <fmt/format.h>

#include "core/environment.hpp"
#include "support/program_test.hpp"

namespace gpubatch::test {
namespace {

class Engine : public ProgramTest {
 protected:
  Engine() { save("a.npy", TestArray::random(DType::uint8, {5000, 4}, 100, 30)); }
};
GPUBATCH_ON_CPU_AND_GPU(Engine);

TEST_P(Engine, TheRecordHasEveryKey) {
  const Json record = run("stats a.npy --chunk-size 2000 --record r.json", 3);
  EXPECT_EQ(Json::parse(folder.read("r.json")), record);
  EXPECT_EQ(record["format"], 1);
  EXPECT_EQ(record["workload"], "stats");
  EXPECT_EQ(record["tasks"], Json::parse(R"({"total": 10, "done": 10, "resumed": 0})"));
  EXPECT_EQ(record["ranks"][2]["rank"], 2);
  EXPECT_EQ(record["ranks"][2]["tasks"], 3);
  EXPECT_EQ(record["ranks"][2]["host"], host_name());
  EXPECT_EQ(record["options"]["chunk-size"], "2000");
  EXPECT_EQ(record["inputs"][0]["files"][0]["bytes"], 20128);
  for (const char* phase : {"setup", "stream", "kernel", "reduce", "write", "total"}) {
    EXPECT_GT(record["seconds"].at(phase), 0) << phase;
  }
  EXPECT_GT(record["rates"].at("bytes_per_second"), 0);
  EXPECT_GT(record["rates"].at("operations_per_second"), 0);
}

TEST_P(Engine, AFailureIsRecordedToo) {
  run("stats a.npy --record r.json");
  EXPECT_EQ(attempt("stats gone.npy --record r.json").status, 2);
  const Json record = Json::parse(folder.read("r.json"));
  EXPECT_EQ(record["status"], "failed");
  EXPECT_THAT(record["error"], HasSubstr("gone.npy"));
}

TEST_P(Engine, PrintsOneSummaryUnlessQuiet) {
  EXPECT_EQ(occurrences(attempt("stats a.npy", 2).out, "count      20000\n"), 1U);
  const Outcome quiet = attempt("stats a.npy --quiet", 2);
  EXPECT_EQ(quiet.out + quiet.err, "");
}

TEST_P(Engine, ExpectCanFail) {
  run("cov a.npy -o c.npy");
  TestArray wrong = load("c.npy");
  wrong.values[6] += 1e-6L;
  save("wrong.npy", wrong);
  expect_refusal("cov a.npy --expect wrong.npy", "1 of 16 values differ", 2, 3);
  expect_refusal("cov a.npy --expect a.npy", "the shape is 4x4, not 5000x4", 1, 3);
  EXPECT_EQ(attempt("cov a.npy --expect a.npy").out, "") << "nothing ran, so there is no summary";
  expect_refusal("cov a.npy --expect gone.npy", "cannot read gone.npy");
  EXPECT_EQ(run("cov a.npy --expect wrong.npy --rtol 1e-8")["checks"]["expect"]["passed"], true);
}

TEST_P(Engine, VerifyCanFail) {
  expect_refusal("cov a.npy --precision single --verify --rtol 1e-12", "--verify: ", 1, 3);
}

TEST_P(Engine, ScattersWhenRanksDoNotSeeTheFile) {
  std::filesystem::create_directory(folder / "elsewhere");
  const auto launch = [&](const std::string& options) {
    const std::string rank = command("stats a.npy --json --chunk-size 3000 " + options);
    return shell(fmt::format("{}{} : -n 2 -wdir elsewhere {}", mpirun(1), rank, rank),
                 folder.path());
  };
  const Json record = Json::parse(launch("").out);
  EXPECT_EQ(record["plan"]["distribute"], "scatter");
  const Json shared = run("stats a.npy --chunk-size 3000", 2);
  EXPECT_EQ(shared["plan"]["distribute"], "read");
  EXPECT_EQ(record["result"], shared["result"]);

  const Outcome forced = launch("--distribute read");
  EXPECT_EQ(forced.status, 2);
  EXPECT_THAT(forced.err, HasSubstr("use --distribute scatter"));
}

TEST_P(Engine, ADryRunPlansAndWritesNothing) {
  const Outcome outcome = attempt("cov a.npy -o c.npy --record r.json --chunk-size 4000 --dry-run");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("5 tasks"));
  EXPECT_THAT(folder.names(), ElementsAre("a.npy"));
}

TEST_P(Engine, GivesTheSameBitsOnSixtyFourRanks) {
  if (on_gpu()) GTEST_SKIP() << "one GPU need not hold 64 contexts";
  save("a.npy", TestArray::random(DType::float32, {1000, 9}, 5));
  const std::string job = "cov a.npy --chunk-size 108 --threads 1 --round-time 0s ";
  run(job + "-o one.npy --verify");
  const Json record = run(job + "-o many.npy --distribute scatter", 64);
  EXPECT_GT(record["plan"]["rounds"], 4);
  EXPECT_GT(record["ranks"][63]["tasks"], 0);
  EXPECT_TRUE(folder.read("many.npy") == folder.read("one.npy"));
}

class Probe : public ::testing::Test {
 protected:
  Probe() { folder.write("a.bin", TestArray::random(DType::uint8, {60'000}, 100, 9).raw()); }

  [[nodiscard]] Outcome probe(const std::string& options) const {
    return shell(mpirun(3) +
                     "gpubatch-probe a.bin --dtype uint8 --device cpu --chunk-size 1000 "
                     "-o out.npy " +
                     options,
                 folder.path());
  }
  Folder folder;
};

TEST_F(Probe, MatchesFromAllRanksComeOutInOrder) {
  for (const std::string distribution : {"read", "scatter"}) {
    const Outcome outcome =
        probe("--verify --memory 200k --round-time 0s --distribute " + distribution);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(TestArray::load(folder / "out.npy").shape, Shape({60'000}));
  }
}

TEST_F(Probe, AnExceptionOnOneRankEndsAllWithOneMessage) {
  const Outcome outcome = probe("--fail-task 59");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(occurrences(outcome.err, "the probe failed as asked (rank 2 on "), 1U) << outcome.err;
  EXPECT_THAT(folder.names(), ElementsAre("a.bin"));
}

TEST_F(Probe, AReadErrorWhileScatteringEndsAllWithOneMessage) {
  const Outcome outcome = probe("--truncate a.bin --distribute scatter");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(occurrences(outcome.err, "was it changed during the run?"), 1U) << outcome.err;
  EXPECT_THAT(folder.names(), ElementsAre("a.bin"));
}

TEST(Binding, ARankTakesTheLaunchersCoresUnlessTheUserChose) {
  const auto threads = [](const std::string& flags) {
    const Outcome outcome = shell("unset OMP_NUM_THREADS; mpirun -n 1 " + flags +
                                  " gpubatch devices --device cpu --json");
    return Json::parse(outcome.out)["ranks"][0]["threads"].get<int>();
  };
  EXPECT_EQ(threads(""), std::stoi(shell("env -u OMP_NUM_THREADS nproc").out));
  EXPECT_EQ(threads("--bind-to hwthread"), 1);
  if (launcher_is_open_mpi()) {
    EXPECT_EQ(threads("--mca hwloc_base_binding_policy hwthread"), 1);
  }
}

TEST(FrontEnd, HelpsOnceAndSuggests) {
  EXPECT_THAT(shell("gpubatch --help").out, HasSubstr("covariance"));
  EXPECT_EQ(occurrences(shell(mpirun(2) + "gpubatch cov --help").out, "--correlation"), 1U);
  const Outcome typo = shell(mpirun(2) + "gpubatch stast");
  EXPECT_EQ(typo.status, 2);
  EXPECT_EQ(occurrences(typo.err, "did you mean 'stats'?"), 1U);
}

TEST(FrontEnd, LinksNeitherMpiNorCuda) {
  const Outcome libraries = shell("ldd \"$(command -v gpubatch)\"");
  EXPECT_THAT(libraries.out, HasSubstr("libc.so"));
  EXPECT_THAT(libraries.out, ::testing::Not(::testing::ContainsRegex("libmpi|libcu")));
  // The CUDA runtime is linked statically, so only the name of the driver that it loads shows it.
  const auto loads_driver = [](const std::string& program) {
    return shell("grep -qF libcuda.so \"$(command -v " + program + ")\"").status == 0;
  };
  EXPECT_FALSE(loads_driver("gpubatch"));
  const Json record = Json::parse(shell("gpubatch devices --dry-run --json").out);
  EXPECT_EQ(loads_driver("gpubatch-devices"), !record["versions"]["cuda"].is_null());
}

}  // namespace
}  // namespace gpubatch::test
