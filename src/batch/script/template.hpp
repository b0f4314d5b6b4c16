#pragma once

#include <map>
#include <variant>

#include "batch/script/template_parser.hpp"
#include "batch/words.hpp"

namespace gpubatch::batch {

/// What a template may name. Text is quoted already for where it goes; empty text is false.
using View = std::map<std::string, std::variant<bool, std::string, Words>>;

/// Mustache without HTML escapes, which refuses a name that the view lacks. {{> NAME}} is the
/// built-in templates/NAME.mustache. `source` names the template in messages.
std::string render_template(std::string_view text, const View& view, const std::string& source);
std::string render_template(const std::vector<TemplatePiece>& pieces, const View& view);

}  // namespace gpubatch::batch
