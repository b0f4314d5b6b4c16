#include "batch/job/expansion.hpp"

#include <fmt/format.h>

#include "core/environment.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

/// Takes a leading {{name}} off `text` and gives its value. Where there are no values, and for
/// anything but a name, braces are just text.
std::optional<std::string> take_placeholder(std::string_view& text, const Values& values,
                                            const YamlNode& node) {
  if (values.empty() || !text.starts_with("{{") || !contains(text, "}}")) return std::nullopt;
  const size_t end = text.find("}}");
  const std::string name(trim(text.substr(2, end - 2)));
  if (!is_word(name, "_-.") || name.front() == '.') return std::nullopt;
  if (!values.contains(name)) {
    Words names;
    for (const auto& known : values) names.push_back(known.first);
    const std::string suggestion = did_you_mean(name, names);
    node.refuse(
        fmt::format("'{{{{{}}}}}' has no value{}", name,
                    suggestion.empty() ? "; the names are " + join(names, ", ") : suggestion));
  }
  text.remove_prefix(end + 2);
  return values.at(name);
}

std::string variable_value(const std::string& name, const Values& own, const YamlNode& node) {
  if (own.contains(name)) return own.at(name);
  const auto value = environment(name.c_str());
  if (!value) node.refuse(fmt::format("the variable {} is not set", name));
  return *value;
}

}  // namespace

std::string fill_placeholders(const YamlNode& node, const Values& values) {
  std::string filled;
  for (std::string_view rest = node.text(); !rest.empty();) {
    if (const auto value = take_placeholder(rest, values, node)) {
      filled += *value;
    } else {
      filled += rest.front();
      rest.remove_prefix(1);
    }
  }
  return filled;
}

std::string expand_path(const YamlNode& node, const Values& values, const Values& own) {
  std::string path;
  std::string_view rest = node.line();
  if (rest.starts_with("~/")) {
    path = variable_value("HOME", own, node);
    rest.remove_prefix(1);
  }
  while (!rest.empty()) {
    if (const auto value = take_placeholder(rest, values, node)) {
      path += *value;
    } else if (rest.starts_with("$${")) {
      path += "${";
      rest.remove_prefix(3);
    } else if (rest.starts_with("${")) {
      const std::string name = before(rest.substr(2), "}");
      if (!contains(rest, "}") || !is_word(name, "_")) {
        node.refuse("write a variable as ${NAME}, or $${ for the characters themselves");
      }
      path += variable_value(name, own, node);
      rest.remove_prefix(name.size() + 3);
    } else {
      path += rest.front();
      rest.remove_prefix(1);
    }
  }
  return path;
}

std::filesystem::path relative_to(std::filesystem::path folder, std::string_view path) {
  // Only leading dots can go: further on, ".." may follow a link.
  while ((path.starts_with("./") || path.starts_with("../")) && !contains(path, "//")) {
    if (path.starts_with("../")) folder = folder.parent_path();
    path.remove_prefix(path.find('/') + 1);
  }
  return folder / path;
}

}  // namespace gpubatch::batch
