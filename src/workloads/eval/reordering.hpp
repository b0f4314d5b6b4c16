#pragma once

#include <functional>

#include "formula/language/builder.hpp"
#include "io/manifest.hpp"

namespace gpubatch::eval {

/// Leaves the inputs as they are stored if the formula fits them. Otherwise one input leads, and
/// the others are read in the order of its labels. The leader is the first for which no position,
/// axis number or result of the formula changes its meaning. `check_outputs` may refuse a choice
/// too.
void reorder_to_fit(const formula::Formula& formula, std::vector<io::Manifest>& inputs,
                    const std::function<void(formula::Builder&)>& check_outputs);

}  // namespace gpubatch::eval
