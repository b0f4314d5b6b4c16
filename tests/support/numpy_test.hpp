#pragma once

#include "support/needs.hpp"
#include "support/numpy.hpp"
#include "support/program_test.hpp"

namespace gpubatch::test {

/// A ProgramTest that can run NumPy in its folder.
class NumPyTest : public ProgramTest {
 protected:
  void SetUp() override {
    ProgramTest::SetUp();
    if (IsSkipped()) return;
    GPUBATCH_NEEDS(has_numpy(), "NumPy")
  }

  void numpy(const std::string& script) const { run_numpy(script, folder); }
};

}  // namespace gpubatch::test
