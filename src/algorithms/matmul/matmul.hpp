#pragma once

#include "algorithms/matmul/product.hpp"

namespace gpubatch::matmul {

/// By a grid of tiles, for matrices of any size. Floats are summed in the result's type, and
/// integers exactly. Collective.
void multiply(engine::Runner& runner, const Factors& factors, engine::Output& output);

/// AᵀB in float64, for A and B of the same rows. Each task reads some rows of both, and the tasks'
/// products add up. They may be one source, which halves the work. Collective.
void multiply_transposed(engine::Runner& runner, const io::Source& a, const io::Source& b,
                         engine::Output& output);

}  // namespace gpubatch::matmul
