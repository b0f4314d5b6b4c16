#pragma once

#include <optional>

#include "io/labels.hpp"

// Hashes of labels, for axes that are too long to hold.
namespace gpubatch::io {

/// One for each coordinate. A time has the same in any units, and an integer as a number or a text.
std::vector<std::uint64_t> hashes_of(const Axis& axis);

/// Does not depend on how the axis was cut into files or blocks.
Digest digest_of(const Axis& axis);
/// Lengthens `digest` by the labels of `more`.
void extend(Digest& digest, const Axis& more);

/// The most coordinates of this kind that are held.
size_t most_held(const Axis& axis);
/// Puts digests in place of the coordinates, the auxiliary ones too.
void abridge(Axis& axis);

/// 0 or 1, if the labels only count the positions from there.
std::optional<size_t> counts_from(const Axis& axis);
/// Writes out the row numbers that a digest stands for, as far as they can be held.
Axis with_row_numbers(Axis axis);

}  // namespace gpubatch::io
