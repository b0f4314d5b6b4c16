#pragma once

#include <vector>

#include "gpubatch/numbers.hpp"

namespace gpubatch {

/// The axes of an array. The first is its rows; the others flatten into columns.
class Shape {
 public:
  /// Leaves room to multiply an element count by any element size.
  static constexpr size_t max_elements = size_t{1} << 59;

  /// A scalar.
  Shape() = default;
  /// Throws InputError past max_elements.
  explicit Shape(std::vector<size_t> axes);

  [[nodiscard]] const std::vector<size_t>& axes() const { return axes_; }
  [[nodiscard]] size_t rows() const { return axes_.empty() ? 1 : axes_.front(); }
  [[nodiscard]] size_t columns() const { return columns_; }
  [[nodiscard]] size_t elements() const { return rows() * columns_; }
  [[nodiscard]] Shape with_rows(size_t rows) const;

  bool operator==(const Shape&) const = default;

 private:
  std::vector<size_t> axes_;
  size_t columns_ = 1;
};

}  // namespace gpubatch
