#pragma once

#include <string>
#include <string_view>
#include <vector>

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

}  // namespace gpubatch::batch
