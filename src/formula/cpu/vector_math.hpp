#pragma once

#include "formula/graph.hpp"

namespace gpubatch::formula {

/// Vectors have up to this many words, and a block is padded to a multiple of it.
inline constexpr size_t widest_vector = 8;

/// One operation on `count` pairs of words, none of which is in `to`. Gives the first that fails.
std::optional<size_t> apply_each(Op op, const Word* a, const Word* b, Word* to, size_t count);

}  // namespace gpubatch::formula
