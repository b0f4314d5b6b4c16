#pragma once

#include "report/markup.hpp"
#include "report/thumbnail.hpp"

namespace gpubatch::report {

/// Blue below zero and red above. `columns` are those of the whole matrix.
Markup draw_heat_map(const std::string& title, const Thumbnail& thumbnail, size_t columns);

}  // namespace gpubatch::report
