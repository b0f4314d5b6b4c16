#pragma once

#include "io/manifest.hpp"

// Where two inputs of a job meet. An input whose labels are the other's in another order is read in
// the other's order. Each of these throws Disagreement if no order will do.
namespace gpubatch::io {

/// Column by column.
void align_columns(const Manifest& first, Manifest& later);
/// Row by row.
void align_rows(const Manifest& first, Manifest& later);
/// Each row of `later`, or each value if it is one row, meets a column of `first`. Several of its
/// axes may together be those rows, as (lat, lon) of (lat, lon, component) are.
void align_rows_with_columns(const Manifest& first, Manifest& later);

/// All of those that can be done. It throws nothing, for where it is not yet known how they meet.
void align_as_far_as_possible(const Manifest& first, Manifest& later);

/// Throws Disagreement unless the rows, or the columns, have the same labels in the same order.
void require_aligned_rows(const Manifest& first, const Manifest& later);
void require_aligned_columns(const Manifest& first, const Manifest& later);

}  // namespace gpubatch::io
