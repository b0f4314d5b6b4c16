#pragma once

#include "core/json.hpp"
#include "report/point.hpp"

namespace gpubatch::report {

/// Throws InputError if the file is not a record.
Point read_record(const std::filesystem::path& path);

/// A JSON object's entries as text. A list is joined by commas, as a sweep's is.
Settings settings_of(const Json& object);

}  // namespace gpubatch::report
