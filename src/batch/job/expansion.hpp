#pragma once

#include <filesystem>
#include <map>

#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {

using Values = std::map<std::string, std::string>;

/// The text of `node`, with each {{name}} replaced. What is put in is not searched again.
std::string fill_placeholders(const YamlNode& node, const Values& values);

/// A path, with ${VAR} and a leading ~/ replaced from `own` or the environment, and {{name}} from
/// `values`. $${ stands for ${ itself.
std::string expand_path(const YamlNode& node, const Values& values = {}, const Values& own = {});

/// `path` as seen from `folder`, which is absolute and has no links in it.
std::filesystem::path relative_to(std::filesystem::path folder, std::string_view path);

}  // namespace gpubatch::batch
