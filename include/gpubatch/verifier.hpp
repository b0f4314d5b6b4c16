#pragma once

#include <string>

#include "gpubatch/numbers.hpp"

namespace gpubatch {

/// Takes what a reference says the results should be. Integers must be equal. A float passes if it
/// is within --rtol of the larger of its expected value and its `scale`: the size of the terms it
/// was summed from, which is what rounding errors follow.
class Verifier {
 public:
  virtual ~Verifier() = default;

  /// Checks an element of the main output, numbered in row order.
  void expect_element(size_t index, long double expected, long double scale = 0) {
    compare_element(index, expected, scale);
  }

  /// Checks a result that is not in the main output.
  void expect_value(const std::string& name, long double actual, long double expected,
                    long double scale = 0) {
    compare_value(name, actual, expected, scale);
  }

 private:
  virtual void compare_element(size_t index, long double expected, long double scale) = 0;
  virtual void compare_value(const std::string& name, long double actual, long double expected,
                             long double scale) = 0;
};

}  // namespace gpubatch
