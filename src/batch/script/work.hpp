#pragma once

#include "batch/script/dialect.hpp"

namespace gpubatch::batch {

/// Adds a script's variables and its launch. What all of its points share is written once, and the
/// rest as the arms of a `case`, or in a pack's list.
void describe_work(const Request& request, View& view);

}  // namespace gpubatch::batch
