#pragma once

#include <memory>
#include <vector>

#include "gpubatch/numbers.hpp"

// What a workload hands to a pass. Each says what the body then gets in its place.
namespace gpubatch {

/// An input array, read as T whatever its files hold. The body gets a T, or a Tile<const T>.
template <class T>
struct Input {
  size_t number;

  /// For a workload that picks its types by those of the files.
  template <class Other>
  [[nodiscard]] Input<Other> as() const {
    return {number};
  }
};

/// An output array of T. The body gets a T&, or a Tile<T>; both start as zeros.
template <class T>
struct Output {
  size_t number;

  template <class Other>
  [[nodiscard]] Output<Other> as() const {
    return {number};
  }
};

template <class Array>
struct Rows {
  Array array;
  size_t columns;
};

/// Makes the pass go row by row. The body gets a Row<T>.
template <class T>
Rows<Input<T>> rows(Input<T> input) {
  return {input, 0};
}

/// An output with rows like those of the first input. The body gets a Span<T>, or a Tile<T>.
template <class T>
Rows<Output<T>> rows(Output<T> output) {
  return {output, 0};
}

/// The same, with so many columns. One column makes a vector.
template <class T>
Rows<Output<T>> rows(Output<T> output, size_t columns) {
  return {output, columns == 0 ? SIZE_MAX : columns};
}

/// The body gets the number of its element or row, as a size_t. A pass without inputs has `count`
/// of them.
struct Indices {
  size_t count = 0;
};

/// A small array on every device, from Run::share. The body gets a Span<const T>.
template <class T>
struct Shared {
  std::shared_ptr<const std::vector<T>> values;
};

/// Working memory for a body that takes tiles. It gets a Span<T>, which may hold anything.
template <class T>
struct Scratch {
  size_t per_row = 0;
  size_t fixed = 0;
};

}  // namespace gpubatch
