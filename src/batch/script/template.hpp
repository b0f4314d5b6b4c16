#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "batch/words.hpp"
#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {

struct TemplatePiece {
  enum class Kind { text, line_end, variable, section, inverted_section, partial, comment };

  Kind kind;
  /// The text itself, or the name in a tag.
  std::string text;
  Place place;
  std::vector<TemplatePiece> body{};
};

/// Reads Mustache. Drops a BOM and CRs, with which no scheduler would take the script.
std::vector<TemplatePiece> parse_template(std::string_view text, const std::string& source);

/// What a script's template has around {{> begin}} and {{> work}}. Refuses one that lacks either.
struct TemplateOutline {
  TemplateOutline(std::string_view text, const std::string& source);

  /// What comes before them, and so holds the directives.
  std::vector<TemplatePiece> head;
  /// Whether the script goes on after the job.
  bool has_epilogue = false;
};

/// What a template may name. Text is quoted already for where it goes; empty text is false.
using View = std::map<std::string, std::variant<bool, std::string, Words>>;

/// Mustache without HTML escapes, which refuses a name that the view lacks. {{> NAME}} is the
/// built-in templates/NAME.mustache. `source` names the template in messages.
std::string render_template(std::string_view text, const View& view, const std::string& source);
std::string render_template(const std::vector<TemplatePiece>& pieces, const View& view);

}  // namespace gpubatch::batch
