#pragma once

#include <functional>
#include <string>

#include "core/json.hpp"
#include "support/folder.hpp"

namespace gpubatch::test {

/// Changes the JSON in a checkpoint's state file, and mends its length and checksum.
void edit_saved_state(const Folder& folder, const std::string& name,
                      const std::function<void(Json&)>& edit);

}  // namespace gpubatch::test
