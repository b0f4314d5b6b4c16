#pragma once

#include "engine/public/layout.hpp"

namespace gpubatch::engine {

/// Cuts a request into tasks. The pass refers to all three arguments.
Pass body_pass(const detail::BodyRequest& request, const BodyLayout& layout, Runner& runner);

}  // namespace gpubatch::engine
