#pragma once

#include <functional>

#include "gpubatch/detail/stored.hpp"

struct CUstream_st;
struct cublasContext;

// What a body sees. The memory is the GPU's when it runs there.
namespace gpubatch {

/// Values that lie side by side, as in a std::span.
template <class T>
class Span {
 public:
  Span() = default;
  GPUBATCH_FN Span(T* data, size_t size) : data_(data), size_(size) {}

  [[nodiscard]] GPUBATCH_FN T* data() const { return data_; }
  [[nodiscard]] GPUBATCH_FN size_t size() const { return size_; }
  GPUBATCH_FN T& operator[](size_t index) const { return data_[index]; }
  [[nodiscard]] GPUBATCH_FN T* begin() const { return data_; }
  [[nodiscard]] GPUBATCH_FN T* end() const { return data_ + size_; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

/// One row of an input.
template <class T>
class Row {
 public:
  GPUBATCH_FN Row(detail::Elements stored, size_t size)
      : data_(stored.data), dtype_(stored.dtype), size_(size) {}

  [[nodiscard]] GPUBATCH_FN size_t size() const { return size_; }
  GPUBATCH_FN T operator[](size_t column) const {
#ifdef __CUDA_ARCH__
    return detail::Elements{dtype_, data_}.at<T>(column);
#else
    // The CPU converts ahead, with vector instructions.
    return reinterpret_cast<const T*>(data_)[column];
#endif
  }

 private:
  const std::byte* data_;
  DType dtype_;
  size_t size_;
};

/// Whole rows of an array, back to back.
template <class T>
class Tile {
  // The pointer comes first in every view. Where one struct ends in numbers and the next begins
  // with them, GCC 12 takes those for one field, loses the pointer in a copy of the second struct,
  // and deletes every store through it.
  T* data_;

 public:
  GPUBATCH_FN Tile(T* data, Range range, size_t width)
      : data_(data), rows(range.count), columns(width), first_row(range.first) {}

  [[nodiscard]] GPUBATCH_FN T* data() const { return data_; }
  [[nodiscard]] GPUBATCH_FN size_t size() const { return rows * columns; }
  GPUBATCH_FN T& operator()(size_t row, size_t column) const {
    return data_[row * columns + column];
  }

  size_t rows;
  size_t columns;
  size_t first_row;  // The number of that row in the whole array.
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
