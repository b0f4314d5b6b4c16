#pragma once

#include "batch/script/dialect.hpp"

namespace gpubatch::batch {

/// The raw directives of the site and the job, without their prefix. Refuses one that clashes with
/// a directive of `script`, which was rendered without them. The job's replace the site's.
Words raw_directives(const Request& request, const Dialect& dialect, const std::string& script);

}  // namespace gpubatch::batch
