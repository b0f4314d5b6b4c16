#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "core/json.hpp"
#include "support/arrays.hpp"
#include "support/folder.hpp"
#include "support/shell.hpp"

namespace gpubatch::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

bool has_gpu();

/// Runs the programs on PATH in a folder of its own, once on the CPU and once on the GPU.
/// GPUBATCH_TEST_WRAPPER, such as compute-sanitizer, is put before each rank.
class ProgramTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  [[nodiscard]] static bool on_gpu() { return GetParam() == "gpu"; }

  /// The shell command for "WORKLOAD ARGUMENTS" on this test's device. One rank has no launcher.
  [[nodiscard]] static std::string command(const std::string& arguments, size_t ranks = 1);
  [[nodiscard]] Outcome attempt(const std::string& arguments, size_t ranks = 1) const;
  /// Returns the record. A failure fails the test.
  Json run(const std::string& arguments,
           size_t ranks = 1) const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] Json result(const std::string& arguments, size_t ranks = 1) const;

  /// Expects one message holding `message`, and no change to the folder's list of files.
  void expect_refusal(const std::string& arguments, const std::string& message, size_t ranks = 1,
                      int status = 2) const;
  /// Expects the same result and output bytes on several rank and thread counts, round lengths
  /// and block sizes, and in both distributions.
  void expect_same_bits_everywhere(const std::string& arguments) const;

  /// Expects the process to have grown by no more than `bytes` beyond the same program on `tiny`
  /// arguments, which shows what MPI, CUDA and BLAS take for themselves.
  void expect_growth_within(const Json& record, const std::string& tiny, size_t bytes) const;

  void save(const std::string& name, const TestArray& array) const {
    folder.write(name, array.npy());
  }
  [[nodiscard]] TestArray load(const std::string& name) const {
    return TestArray::load(folder / name);
  }

  Folder folder;
};

}  // namespace gpubatch::test

#define GPUBATCH_ON_CPU_AND_GPU(Suite)                                 \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::Values("cpu", "gpu"), \
                           [](const auto& test) { return test.param; })
