#pragma once

#include "io/source.hpp"

namespace gpubatch::spectrum {

/// The message for the first element that is not finite. It tells a column that is missing
/// throughout, as under a land mask, from a gap in a row.
std::string explain_missing(const io::Source& input, size_t element);

inline constexpr const char* advice_for_columns =
    "`gpubatch pca --nan drop-columns` leaves such columns out";

}  // namespace gpubatch::spectrum
