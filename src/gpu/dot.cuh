#pragma once

#include "core/product_sum.hpp"
#include "gpu/reduction.cuh"

// A kernel on two arrays is written once, against readers. Two float arrays of one type get wide
// loads; the other pairs of types share one slower reader, which still outruns PCIe many times.
namespace gpubatch::gpu {

template <class Stored, size_t Width>
struct TypedReader {
  static constexpr size_t width = Width;
  /// Memory reaches its speed with about 64 bytes on their way to each thread.
  static constexpr size_t packets_in_flight = std::min<size_t>(64 / (Width * sizeof(Stored)), 16);
  const Stored* data;

  __device__ TypedReader from(size_t first) const { return {data + first}; }

  /// `first` is a multiple of the width. Buffers are padded, so the last packet may be partial.
  __device__ Packet<Stored, Width> packet(size_t first) const {
    return *reinterpret_cast<const Packet<Stored, Width>*>(data + first);
  }
};

template <class Number>
struct AnyReader {
  static constexpr size_t width = 1;
  static constexpr size_t packets_in_flight = 2;
  Elements elements;
  size_t start = 0;

  __device__ AnyReader from(size_t first) const { return {elements, start + first}; }

  __device__ Packet<Number, 1> packet(size_t index) const {
    return {{elements.at<Number>(start + index)}};
  }
};

/// Calls `function(reader_a, reader_b)`. Packets start at multiples of `alignment` elements.
template <class Number, class Function>
void with_readers(Elements a, Elements b, size_t alignment, const Function& function) {
  visit(a.dtype, [&]<class Stored>(Stored) {
    if constexpr (is_float_type<Stored> && std::is_floating_point_v<Number>) {
      constexpr size_t width = Packet<Stored>::size;
      using Wide = TypedReader<Stored, width>;
      using Narrow = TypedReader<Stored, 1>;
      if (a.dtype == b.dtype && alignment % width == 0) {
        return function(Wide{a.as<Stored>()}, Wide{b.as<Stored>()});
      }
      if (a.dtype == b.dtype) return function(Narrow{a.as<Stored>()}, Narrow{b.as<Stored>()});
    }
    return function(AnyReader<Number>{a}, AnyReader<Number>{b});
  });
}

/// A strand's share of Σ a[first + i] · b[i], for i below `count`.
template <class Number, class Reader>
__device__ ProductSum<Number> dot(Reader a, size_t first, Reader b, size_t count, Strand strand) {
  constexpr size_t width = Reader::width;
  constexpr size_t in_flight = Reader::packets_in_flight;
  const size_t stride = strand.count * width;
  ProductSum<Number> sum;
  for (size_t next = strand.index * width; next < count; next += in_flight * stride) {
    const auto left = static_cast<unsigned>(std::min<size_t>(count - next, INT32_MAX));
    const Reader a_part = a.from(first + next);
    const Reader b_part = b.from(next);
    const auto offset = [step = static_cast<unsigned>(stride)](unsigned i) { return i * step; };

    decltype(a.packet(0)) as[in_flight]{};
    decltype(b.packet(0)) bs[in_flight]{};
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i) {
      if (offset(i) < left) {
        as[i] = a_part.packet(offset(i));
        bs[i] = b_part.packet(offset(i));
      }
    }
#pragma unroll
    for (unsigned i = 0; i < in_flight * width; ++i) {
      if (width > 1 && offset(i / width) + i % width >= left) break;
      sum.add(static_cast<Number>(value_of(as[i / width].elements[i % width])),
              static_cast<Number>(value_of(bs[i / width].elements[i % width])));
    }
  }
  return sum;
}

}  // namespace gpubatch::gpu
