#pragma once

#include <optional>
#include <string_view>

#include "core/dtype.hpp"

namespace gpubatch::io {

/// The files of nearest-neighbour benchmarks, which only their names tell apart.
struct VectorFormat {
  std::string_view extension;
  DType dtype;
  /// Each vector follows its length. Otherwise the file begins with the rows and the columns.
  bool rows_tell_length;
};

std::optional<VectorFormat> vector_format(std::string_view extension);

}  // namespace gpubatch::io
