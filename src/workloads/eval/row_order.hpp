#pragma once

#include "engine/model/job.hpp"
#include "formula/language/syntax.hpp"
#include "formula/results.hpp"

namespace gpubatch::eval {

/// Throws InputError if the order of an input's files is in doubt, and a result depends on it.
void require_settled_order(const formula::Formula& formula, const formula::ResultRequest& request,
                           const engine::Job& job);

}  // namespace gpubatch::eval
