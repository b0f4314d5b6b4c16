#include "batch/job/expansion.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/encoding.hpp"
#include "core/environment.hpp"
#include "core/glob.hpp"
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

std::optional<std::string> variable_value(const std::string& name, const Values& own) {
  return own.contains(name) ? own.at(name) : environment(name.c_str());
}

enum class Variables { only_own, if_named, must_be_set };

/// Takes a leading ${NAME} or $${ off `text` and gives what it stands for.
std::optional<std::string> take_variable(std::string_view& text, const Values& own,
                                         const YamlNode& node, Variables variables) {
  const bool is_escaped = text.starts_with("$${");
  if (!is_escaped && !text.starts_with("${")) return std::nullopt;
  const std::string name = before(text.substr(is_escaped ? 3 : 2), "}$");
  if (variables == Variables::only_own && !own.contains(name)) return std::nullopt;
  if (is_escaped) {
    text.remove_prefix(3);
    return "${";
  }
  const bool is_variable =
      (is_word(name, "_") || own.contains(name)) && text.substr(2 + name.size()).starts_with('}');
  auto value = is_variable ? variable_value(name, own) : std::nullopt;
  if (!value && is_variable) {
    node.refuse(fmt::format("the variable {} is not set; for the text itself, write $${{", name));
  }
  if (!value && variables == Variables::must_be_set) {
    if (name.starts_with("steps.")) node.refuse("only a file with steps has ${" + name + '}');
    node.refuse("write a variable as ${NAME}, or $${ for the characters themselves");
  }
  if (value) text.remove_prefix(name.size() + 3);
  return value;
}

std::string expand(std::string_view text, const YamlNode& node, const Values& values,
                   const Values& own, Variables variables) {
  if (node.verbatim) return std::string(text);
  if (contains(text, run_folder_sign)) node.refuse("a program cannot be given a zero byte");
  std::string expanded;
  while (!text.empty()) {
    auto value = take_placeholder(text, values, node);
    if (!value) value = take_variable(text, own, node, variables);
    if (value) {
      expanded += *value;
    } else {
      const size_t plain = std::min(text.find_first_of("{$", 1), text.size());
      expanded += text.substr(0, plain);
      text.remove_prefix(plain);
    }
    if (expanded.size() > mib) node.refuse("with its values put in, the text is more than 1 MiB");
  }
  return expanded;
}

std::string first_name_between(std::string_view text, std::string_view open, std::string_view close,
                               std::string_view others) {
  for (size_t at = 0; (at = text.find(open, at)) != std::string_view::npos; ++at) {
    const std::string name = before(text.substr(at + open.size()), "{}");
    if (is_word(trim(name), others) && !trim(name).starts_with('.') &&
        text.substr(at + open.size() + name.size()).starts_with(close)) {
      return fmt::format("{}{}{}", open, name, close);
    }
  }
  return "";
}

}  // namespace

std::string fill_placeholders(const YamlNode& node, const Values& values, const Values& own) {
  return expand(node.text(), node, values, own, Variables::only_own);
}

std::string expand_path(const YamlNode& node, const Values& values, const Values& own) {
  const std::string& text = node.line();
  return expand(text.starts_with("~/") ? "${HOME}" + text.substr(1) : text, node, values, own,
                Variables::must_be_set);
}

std::string expand_known(const YamlNode& node, const Values& values, const Values& own) {
  return expand(node.text(), node, values, own, Variables::if_named);
}

std::string first_variable(std::string_view text) {
  return first_name_between(text, "${", "}", "_");
}

std::string first_placeholder(std::string_view text) {
  return first_name_between(text, "{{", "}}", "_-.");
}

void collect_variables(const YamlNode& node, Values& variables) {
  for (size_t at = 0; (at = node.scalar.find("${", at)) != std::string::npos; ++at) {
    const std::string name = before(std::string_view(node.scalar).substr(at + 2), "}$");
    if (const auto value = environment(name.c_str())) variables.emplace(name, *value);
  }
  for (const YamlNode& child : node.children) collect_variables(child, variables);
}

std::string with_late_values(std::string_view text, const Values& values) {
  std::string whole;
  for (size_t at = 0; (at = text.find("\1${")) != std::string_view::npos;) {
    const auto value = values.find(before(text.substr(at + 3), "}"));
    whole.append(text.substr(0, at)).append(value == values.end() ? "\1" : value->second);
    text.remove_prefix(
        std::min(text.size(), at + (value == values.end() ? 1 : late_sign(value->first).size())));
  }
  return whole.append(text);
}

std::string with_signs_named(std::string_view text) {
  return replaced(replaced(text, run_folder_sign, "${GPUBATCH_RUN_DIR}"), "\1${", "${");
}

bool reads_variable(std::string_view line, const std::string& name) {
  for (const std::string& mention : {'$' + name, "${" + name}) {
    for (size_t at = 0; (at = line.find(mention, at)) != std::string_view::npos; ++at) {
      if (!is_word(line.substr(at + mention.size(), 1), "_")) return true;
    }
  }
  return false;
}

std::string with_folder(std::string_view text, const std::function<std::string(size_t)>& folder,
                        const std::function<std::string(std::string_view)>& quote) {
  std::string whole;
  bool follows_sign = false;
  for (std::string_view piece : split(text, run_folder_sign.front())) {
    size_t levels_up = 0;
    for (; follows_sign && (piece == "/.." || piece.starts_with("/../")); ++levels_up)
      piece.remove_prefix(3);
    if (std::exchange(follows_sign, true)) whole += folder(levels_up);
    whole += quote && !piece.empty() ? quote(piece) : std::string(piece);
  }
  return whole;
}

std::string in_folder(std::string_view text, const std::filesystem::path& folder) {
  return with_folder(text, [&](size_t levels_up) {
    std::filesystem::path above = folder;
    for (; levels_up > 0; --levels_up) above = above.parent_path();
    return above.string();
  });
}

std::filesystem::path relative_to(std::filesystem::path folder, std::string_view path) {
  // Only leading dots can go: further on, ".." may follow a link.
  while ((path.starts_with("./") || path.starts_with("../")) && !contains(path, "//")) {
    if (path.starts_with("../")) folder = folder.parent_path();
    path.remove_prefix(path.find('/') + 1);
  }
  return folder / path;
}

const Words& matches_of(const YamlNode& pattern, const std::filesystem::path& folder,
                        Matches& known) {
  if (const auto kept = known.find(pattern.line()); kept != known.end()) return kept->second;
  if (contains(pattern.scalar, "${steps.")) {
    pattern.refuse("this is matched when you submit, before any step has made its files");
  }
  const std::string written = expand_path(pattern, {}, {{"GPUBATCH_JOB_DIR", "."}});
  const std::string itself = relative_to(folder, written);
  std::error_code absent;
  const Words paths = pattern.parsed([&](const auto&) {
    return std::filesystem::exists(itself, absent)
               ? Words{itself}
               : expand_glob(relative_to(literal_pattern(folder), written));
  });
  for (const std::string& path : paths) {
    if (is_utf8(path)) continue;
    pattern.refuse(fmt::format("the name of {} is not UTF-8, so a run cannot keep it", path));
  }
  return known[pattern.scalar] = paths;
}

}  // namespace gpubatch::batch
