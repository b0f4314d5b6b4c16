#pragma once

#include "io/labels.hpp"

namespace gpubatch::io {

/// Lengthens `axis` by `more`, with times counted as `axis` counts them. Coordinates that only one
/// has, or that do not go together, are left out; `require_joinable` refuses those first.
void append_axis(Axis& axis, const Axis& more);

/// Throws Disagreement if both have coordinates, and no one axis can hold them all. The names are
/// those of their files.
void require_joinable(const std::string& left, const Axis& axis, const std::string& right,
                      const Axis& more);

}  // namespace gpubatch::io
