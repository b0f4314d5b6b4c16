#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "gpubatch/dtype.hpp"
#include "gpubatch/shape.hpp"

namespace gpubatch {

/// An array that lives in files. Elements are numbered in row order.
class Array {
 public:
  virtual ~Array() = default;

  [[nodiscard]] virtual DType dtype() const = 0;
  [[nodiscard]] virtual const Shape& shape() const = 0;
  /// The names of the columns, in UTF-8. There are none unless a file has a header.
  [[nodiscard]] virtual const std::vector<std::string>& names() const = 0;
  /// "a.npy (60000x784 of uint8)".
  [[nodiscard]] virtual std::string description() const = 0;
  /// May be called from many threads.
  virtual void read(Range elements, std::byte* to) const = 0;

  [[nodiscard]] size_t bytes() const { return shape().elements() * size_of(dtype()); }
};

/// Indexes an Array of any size and type as if it were in memory; quick when read in order. It
/// lets a reference be a textbook loop. A long double holds every stored value exactly.
class ArrayValues {
 public:
  explicit ArrayValues(const Array& array) : array_(array) {}

  long double operator[](size_t index) {
    if (index - first_ >= values_.size()) load(index);
    return values_[index - first_];
  }

 private:
  void load(size_t index);

  const Array& array_;
  size_t first_ = 0;
  std::vector<long double> values_;
};

}  // namespace gpubatch
