#pragma once

#include <functional>

#include "gpubatch/detail/stored.hpp"

struct CUstream_st;
struct cublasContext;

// What a body sees. The memory is the GPU's when it runs there.
namespace gpubatch {

template <class T>
struct Span {
  T* data;
  size_t size;

  GPUBATCH_FN T& operator[](size_t index) const { return data[index]; }
  [[nodiscard]] GPUBATCH_FN T* begin() const { return data; }
  [[nodiscard]] GPUBATCH_FN T* end() const { return data + size; }
};

/// One row of an input.
template <class T>
struct Row {
  detail::Elements stored;
  size_t size;

  GPUBATCH_FN T operator[](size_t column) const {
#ifdef __CUDA_ARCH__
    return stored.at<T>(column);
#else
    return stored.as<T>()[column];  // the CPU converts ahead, with vector instructions
#endif
  }
};

/// Whole rows of an array, back to back.
template <class T>
struct Tile {
  T* data;
  size_t rows;
  size_t columns;
  size_t first_row;  ///< its number in the array

  [[nodiscard]] GPUBATCH_FN size_t size() const { return rows * columns; }
  GPUBATCH_FN T& operator()(size_t row, size_t column) const {
    return data[row * columns + column];
  }
};

/// Where a body queues its GPU work. It need not wait for it, nor check its launches.
struct Stream {
  CUstream_st* handle = nullptr;
  unsigned block_size = 0;  ///< what --block-size asks for
  /// A cuBLAS handle that works on this stream, and gives the same bits beside other streams.
  std::function<cublasContext*()> cublas{};

  operator CUstream_st*() const { return handle; }  // NOLINT(google-explicit-constructor)
};

}  // namespace gpubatch
