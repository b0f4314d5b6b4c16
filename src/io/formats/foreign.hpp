#pragma once

#include "io/format.hpp"

namespace gpubatch::io {

/// Refuses a file that is named as a format that is not read here, or that is not what its name
/// says. As numbers it would give a wrong answer and no error.
void refuse_foreign(const SourceFile& source);

}  // namespace gpubatch::io
