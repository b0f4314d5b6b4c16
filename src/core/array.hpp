#pragma once

#include <string>

#include "core/dtype.hpp"
#include "gpubatch/array.hpp"

namespace gpubatch {

/// Refuses two inputs whose shapes do not go together, naming both and the rule they break.
void require_fit(bool fit, const Array& a, const Array& b, const std::string& rule);

}  // namespace gpubatch
