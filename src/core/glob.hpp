#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gpubatch {

/// The paths that a pattern matches, in natural order. `**` stands for any number of folders.
/// Throws InputError if there are none, or if a folder on the way cannot be read.
std::vector<std::string> expand_glob(const std::string& pattern);

/// A pattern that matches only `path`.
std::string literal_pattern(const std::filesystem::path& path);

}  // namespace gpubatch
