#pragma once

#include "io/array_file.hpp"

namespace gpubatch::io {

/// The set of Spelling in a column of delimited text that was described as a key, or holds flags.
unsigned spellings_in(const ArrayFile& column);

}  // namespace gpubatch::io
