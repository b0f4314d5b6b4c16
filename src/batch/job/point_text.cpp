#include "batch/job/point_text.hpp"

#include <fmt/format.h>

#include "batch/run/run.hpp"

namespace gpubatch::batch {
namespace {

bool has_spaces(const YamlNode& node) { return contains_any(node.text(), " \t\n"); }

}  // namespace

PointText::PointText(const Job& job, const YamlNode& values, Ledger& ledger)
    : ledger_(ledger),
      variables_{{"GPUBATCH_JOB_DIR", job.file.path.parent_path()},
                 {"GPUBATCH_RUN_DIR", std::string(run_folder_sign)},
                 {"GPUBATCH_RESULT", fmt::format("{}/{}", run_folder_sign, result_file)}} {
  for (const YamlNode& value : values.entries()) {
    const bool is_list = value.kind == YamlNode::Kind::list;
    const std::string text = is_list ? join(value.lines(), ",") : fill_placeholders(value, {});
    placeholders_[value.key] = text;
    expanded_placeholders_[value.key] =
        is_list || has_spaces(value) ? text
                                     : ledger.admit(value, expand_known(value, {}, variables_));
  }
}

std::string PointText::literal(const YamlNode& node) const {
  return checked_text(node, fill_placeholders(node, placeholders_));
}

std::string PointText::code(const YamlNode& node) const {
  return ledger_.admit(node, fill_placeholders(node, placeholders_));
}

std::string PointText::path(const YamlNode& node) const {
  return checked_text(node, expand_path(node, expanded_placeholders_, variables_));
}

std::string PointText::argument(const YamlNode& node, const Values& env) const {
  if (has_spaces(node)) return literal(node);
  Values variables = variables_;
  if (contains(node.text(), "${")) variables.insert(env.begin(), env.end());
  return checked_text(node, expand_known(node, expanded_placeholders_, variables));
}

std::string PointText::list(const YamlNode& node) const {
  return checked_text(node, join(node.lines(), ","));
}

std::string PointText::checked_text(const YamlNode& node, std::string text) const {
  const std::string variable = contains(node.scalar, "$${") ? "" : first_variable(text);
  const std::string placeholder = placeholders_.empty() ? first_placeholder(text) : "";
  if (!variable.empty()) {
    ledger_.warn(
        node,
        variable +
            " is passed as it is written; for its value in the job, use setup or [sh, -c, ...]");
  } else if (!placeholder.empty()) {
    ledger_.warn(node, placeholder + " is passed as it is written, since the job has no sweep");
  }
  return ledger_.admit(node, std::move(text));
}

}  // namespace gpubatch::batch
