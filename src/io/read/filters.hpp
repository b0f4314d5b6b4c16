#pragma once

#include <span>

#include "core/dtype.hpp"

namespace gpubatch::io {

/// A step that a chunk's numbers went through before its codecs, as numcodecs defines it.
struct Filter {
  enum class Kind { cast, delta, fixed_scale_offset };

  Kind kind = Kind::cast;
  DType decoded = DType::uint8;
  DType encoded = DType::uint8;
  double scale = 1;
  double offset = 0;
};

/// Gives NumPy's bits. Throws DamagedData if a float does not fit the integer type that it becomes.
void undo(const Filter& filter, std::span<const std::byte> from, std::span<std::byte> to);

}  // namespace gpubatch::io
