#pragma once

#include <filesystem>

#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {

inline constexpr size_t most_file_bytes = size_t{256} * 1024;
inline constexpr size_t most_depth = 16;
/// Counted with every alias written out.
inline constexpr size_t most_values = 20000;

/// A job file, site profile or template. Refuses one that is too large.
std::string read_small_file(const std::filesystem::path& path);

/// One YAML document, with its aliases and merge keys resolved. `source` names it in messages.
YamlNode parse_yaml(std::string_view text, const std::string& source);

/// The same for a job or site: a map, less the keys "x-..." that exist to hold anchors.
YamlNode parse_settings(std::string_view text, const std::string& source);

}  // namespace gpubatch::batch
