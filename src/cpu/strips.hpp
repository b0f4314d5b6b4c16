#pragma once

#include "cpu/blas.hpp"

// XᵀX of a wide float64 matrix, with AVX-512. By tiles, BLAS repacks each column for every tile
// that it is in, which costs a fifth of the time. Here X is packed once, in strips that all threads
// share.
namespace gpubatch::cpu {

/// Whether strips are quicker here than gram_by_tiles(), and take no more memory than its square.
bool suits_strips(size_t rows, size_t columns);

/// How many doubles the strips of a matrix take.
size_t size_of_strips(size_t rows, size_t columns);

/// Adds XᵀX to a lower triangle whose rows follow each other with no gaps.
void add_gram_by_strips(MatrixView<const double> x, double* strips, double* triangle,
                        ThreadPool& threads);

}  // namespace gpubatch::cpu
