#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {

using Values = std::map<std::string, std::string>;

/// Stands for the run's folder, which a script submitted by hand names only when it runs. No
/// argument can hold this byte.
inline constexpr std::string_view run_folder_sign{"\0", 1};

/// Stands for a value that is put in only when the job runs.
inline std::string late_sign(const std::string& name) { return "\1${" + name + '}'; }
/// What is put in is not searched again.
std::string with_late_values(std::string_view text, const Values& values);
/// Returns the text for people to read, with ${NAME} in place of each sign.
std::string with_signs_named(std::string_view text);

/// With `folder(N)` for each run_folder_sign and the N "/.." after it, and the rest put through
/// `quote`.
std::string with_folder(std::string_view text, const std::function<std::string(size_t)>& folder,
                        const std::function<std::string(std::string_view)>& quote = {});
/// With `folder`, which is absolute and has no links in it, for each run_folder_sign.
std::string in_folder(std::string_view text, const std::filesystem::path& folder);

/// The text of `node`, with each {{name}} replaced, and each ${NAME} that `own` has. What is put in
/// is not searched again.
std::string fill_placeholders(const YamlNode& node, const Values& values, const Values& own = {});

/// A path, with ${VAR} and a leading ~/ replaced from `own` or the environment, and {{name}} from
/// `values`. $${ stands for ${ itself.
std::string expand_path(const YamlNode& node, const Values& values = {}, const Values& own = {});

/// As expand_path, for text that need not be meant so. What is no variable's name, as in ${a.b},
/// stays as written.
std::string expand_known(const YamlNode& node, const Values& values, const Values& own);

/// The name in the first ${NAME} or {{name}} of `text`, with its braces. Empty if there is none.
std::string first_variable(std::string_view text);
std::string first_placeholder(std::string_view text);

/// Adds each variable of the environment that the text of `node` or its children names as ${NAME}.
void collect_variables(const YamlNode& node, Values& variables);

/// Whether a line for a shell has $NAME or ${NAME}.
bool reads_variable(std::string_view line, const std::string& name);

/// `path` as seen from `folder`, which is absolute and has no links in it.
std::filesystem::path relative_to(std::filesystem::path folder, std::string_view path);

/// The paths that each pattern of a job file matched, by the pattern as it is written. A run keeps
/// them, so that files which come and go do not change its points.
using Matches = std::map<std::string, Words>;

/// Absolute, in natural order, and at least one. `pattern` is relative to `folder`. Adds them to
/// `known`, unless that has them.
const Words& matches_of(const YamlNode& pattern, const std::filesystem::path& folder,
                        Matches& known);

}  // namespace gpubatch::batch
