#pragma once

#include "engine/public/layout.hpp"

namespace gpubatch::engine {

/// The kernel that runs a request's body on steps of at most `step_items`. It converts inputs and
/// starts states and outputs afresh, so that a body can forget none of that.
std::unique_ptr<Kernel> body_kernel(const detail::BodyRequest& request, const BodyLayout& layout,
                                    const Runner& runner, size_t step_items,
                                    const KernelSetup& setup);

}  // namespace gpubatch::engine
