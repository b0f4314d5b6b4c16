#pragma once

#include "core/options.hpp"
#include "formula/language/syntax.hpp"
#include "io/manifest.hpp"

namespace gpubatch::eval {

/// Each name in --save becomes an option of its own, with this in front.
inline constexpr std::string_view save_prefix = "save-";

/// An input for each name that the formula uses: NAME=FILE, a column or a variable of the files
/// that have no name, or those files whole as `x`.
std::vector<io::Manifest> find_inputs(const formula::Formula& formula, const Options& options);

}  // namespace gpubatch::eval
