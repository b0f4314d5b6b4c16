#pragma once

#include <string>
#include <vector>

#include "core/dtype.hpp"
#include "core/shape.hpp"

namespace gpubatch::test {

using Values = std::vector<long double>;

struct TestArray {
  DType dtype;
  Shape shape;
  Values values;

  /// Rounds `numbers` to `type`, so that `values` is just what a file would hold.
  TestArray(DType type, std::vector<size_t> axes, Values numbers);

  /// Normal floats, or integers rounded from the same and clamped to the type.
  static TestArray random(DType type, std::vector<size_t> axes, double mean = 0,
                          double deviation = 1, unsigned seed = 1);
  static TestArray load(const std::string& path);

  [[nodiscard]] long double at(size_t row, size_t column) const {
    return values[row * shape.columns() + column];
  }
  [[nodiscard]] TestArray rows(Range range) const;
  [[nodiscard]] std::string raw() const;
  [[nodiscard]] std::string npy() const;
};

std::vector<DType> npy_dtypes();

/// The largest difference, over the largest expected magnitude. Infinite if the sizes differ.
double worst_error(const Values& actual, const Values& expected);

}  // namespace gpubatch::test
