#include "support/program_test.hpp"

#include <fmt/format.h>

#include "core/environment.hpp"

namespace gpubatch::test {

bool has_gpu() {
  static const bool found = shell("gpubatch devices --device gpu").status != 2;
  return found;
}

void ProgramTest::SetUp() {
  if (!on_gpu() || has_gpu()) return;
  ASSERT_FALSE(environment("GPUBATCH_TEST_NEEDS_GPU")) << "there is no GPU";
  GTEST_SKIP() << "there is no GPU";
}

std::string ProgramTest::command(const std::string& arguments, size_t ranks) {
  return fmt::format("{}{} gpubatch-{} --device {}", ranks > 1 ? mpirun(ranks) : "",
                     environment("GPUBATCH_TEST_WRAPPER").value_or(""), arguments, GetParam());
}

Outcome ProgramTest::attempt(const std::string& arguments, size_t ranks) const {
  return shell(command(arguments, ranks), folder.path());
}

Json ProgramTest::run(const std::string& arguments, size_t ranks) const {
  const Outcome outcome = attempt(arguments + " --json", ranks);
  if (outcome.status != 0) {
    throw std::runtime_error(fmt::format("{} on {} ranks ended with {}:\n{}", arguments, ranks,
                                         outcome.status, outcome.err));
  }
  Json record = Json::parse(outcome.out);
  EXPECT_EQ(record["status"], "complete");
  EXPECT_EQ(record["ranks"].size(), ranks);
  EXPECT_EQ(record["ranks"][0]["backend"], GetParam());
  return record;
}

Json ProgramTest::result(const std::string& arguments, size_t ranks) const {
  return run(arguments, ranks)["result"];
}

void ProgramTest::expect_refusal(const std::string& arguments, const std::string& message,
                                 size_t ranks, int status) const {
  SCOPED_TRACE(arguments);
  const auto before = folder.names();
  const Outcome outcome = attempt(arguments + " --quiet", ranks);
  EXPECT_EQ(outcome.status, status);
  EXPECT_THAT(outcome.err, HasSubstr(message));
  EXPECT_EQ(occurrences(outcome.err, "gpubatch " + arguments.substr(0, arguments.find(' ')) + ':'),
            1)
      << outcome.err;
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(folder.names(), before);
}

void ProgramTest::expect_growth_within(const Json& record, const std::string& tiny,
                                       size_t bytes) const {
  const Json least = run(tiny, record["ranks"].size());
  // Libraries touch more of their code and buffers for larger operands.
  const size_t slack = (on_gpu() ? 24 : 4) * mib;
  for (size_t rank = 0; rank < least["ranks"].size(); ++rank) {
    EXPECT_LE(record["ranks"][rank]["peak_host_bytes"].get<size_t>(),
              least["ranks"][rank]["peak_host_bytes"].get<size_t>() + bytes + slack);
  }
}

void ProgramTest::expect_same_bits_everywhere(const std::string& arguments) const {
  const Json first = run(arguments + " -o first.npy --threads 1 --streams 1");
  ASSERT_GE(first["tasks"]["total"], 6) << "too few tasks to show anything";
  const std::vector<std::pair<size_t, std::string>> variations{
      {1, "--threads 5 --streams 7 --block-size 33 --round-time 0s"},
      {2, "--distribute read --threads 3 --block-size 1024"},
      {3, "--distribute scatter --round-time 0s --streams 1 --threads 1"},
      {5, "--distribute scatter --threads 2 --block-size 64"}};
  for (const auto& [ranks, options] : variations) {
    SCOPED_TRACE(fmt::format("{} ranks, {}", ranks, options));
    const Json other = run(fmt::format("{} -o other.npy {}", arguments, options), ranks);
    EXPECT_EQ(other["result"].dump(), first["result"].dump());
    EXPECT_TRUE(folder.read("other.npy") == folder.read("first.npy"));
    EXPECT_GT(other["ranks"].back()["tasks"], 0);
  }
}

}  // namespace gpubatch::test
