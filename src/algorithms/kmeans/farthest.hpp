#pragma once

#include <cstdint>
#include <span>

#include "core/arithmetic.hpp"

namespace gpubatch::kmeans {

/// The partial of a search for the rows that lie farthest from their centres is a list of these,
/// the farthest first. Zeros fill the places that no row has taken.
struct FarRow {
  double square;
  size_t row;
  size_t label;
};

/// Keeps in `list` the farthest of its own rows and `others`. The order is total, so the result
/// does not depend on how the rows were cut into tasks.
void merge_farthest(std::span<FarRow> list, std::span<const FarRow> others);

/// The same with a step's rows, of which those within `least_square` lie on their centres.
void offer_rows(std::span<FarRow> list, Range rows, const double* squares,
                const std::uint32_t* labels, double least_square);

}  // namespace gpubatch::kmeans
