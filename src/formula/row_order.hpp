#pragma once

#include <vector>

#include "formula/language/value.hpp"
#include "io/manifest.hpp"

namespace gpubatch::formula {

/// Throws InputError if the order of an input's files is in doubt, and a value depends on it.
void require_settled_order(const std::vector<const io::Manifest*>& inputs, const Graph& graph,
                           const std::vector<Value>& values);

}  // namespace gpubatch::formula
