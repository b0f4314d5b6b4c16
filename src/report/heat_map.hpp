#pragma once

#include "report/markup.hpp"
#include "report/point.hpp"

namespace gpubatch::report {

/// A square matrix of any size, as the means of its blocks.
struct Thumbnail {
  /// Rows and columns of the matrix in a block; the last blocks may have fewer.
  size_t block = 1;
  /// The number of blocks along a side.
  size_t side = 0;
  /// The blocks' means, in row order. A block with no finite entry has NaN.
  std::vector<double> means;
};

/// Holds one row at a time. Throws Error if no place has the matrix that the record describes.
Thumbnail read_thumbnail(const MatrixFile& matrix);

/// Blue below zero and red above. `columns` are those of the whole matrix.
Markup draw_heat_map(const std::string& title, const Thumbnail& thumbnail, size_t columns);

}  // namespace gpubatch::report
