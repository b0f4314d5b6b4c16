#include "check/results.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "batch/run/run.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::check {
namespace {

std::string change_of_rate(const Case& subject) {
  if (subject.of_baseline) return fmt::format("{:+.1f}%", 100 * (*subject.of_baseline - 1));
  return subject.passed() ? "none" : "";
}

std::string explanation(const Case& subject) {
  std::string text = fmt::format("\n{}: {}\n", one_line(subject.name), name_of(subject.verdict));
  for (const std::string& problem : subject.problems) text += "  " + one_line(problem) + '\n';
  if (const auto log = subject.folder / batch::log_file; !subject.folder.empty() && stamp_of(log)) {
    text += "  log: " + log.string() + '\n';
  }
  return text;
}

std::string baseline_summary(const Results& results) {
  const auto compared = std::count_if(results.cases.begin(), results.cases.end(),
                                      [](const Case& each) { return each.of_baseline; });
  return fmt::format("{} of {} compared with {}, with a tolerance of {:g}%\n", compared,
                     counted(results.cases.size(), "case"), results.baseline->folder().string(),
                     100 * results.baseline->tolerance());
}

}  // namespace

size_t count_failures(const Cases& cases) {
  return static_cast<size_t>(
      std::count_if(cases.begin(), cases.end(), [](const Case& each) { return !each.passed(); }));
}

std::string to_table(const Results& results) {
  const bool has_baseline = results.baseline != nullptr;
  std::vector<batch::Words> rows{
      {"CASE", "VERDICT", "RANKS", "TIME", has_baseline ? "BASELINE" : ""}};
  std::string explanations;
  for (const Case& each : results.cases) {
    rows.push_back({one_line(each.name), name_of(each.verdict), each.ranks,
                    each.seconds ? format_duration(*each.seconds) : "",
                    has_baseline ? change_of_rate(each) : ""});
    if (!each.passed()) explanations += explanation(each);
  }
  const size_t failures = count_failures(results.cases);
  return fmt::format("{}{}\n{}{} passed and {} failed on {} in {}: {}\n", format_table(rows),
                     explanations, has_baseline ? baseline_summary(results) : "",
                     results.cases.size() - failures, failures, results.site,
                     format_duration(results.seconds), results.folder.string());
}

Json to_json(const Results& results) {
  const auto or_null = [](const std::optional<double>& number) {
    return number ? json_number(*number) : Json();
  };
  Json cases = Json::array();
  for (const Case& each : results.cases) {
    cases.push_back({{"name", each.name},
                     {"job", each.job},
                     {"host", each.host},
                     {"label", each.label},
                     {"folder", each.folder.lexically_relative(results.folder).string()},
                     {"verdict", name_of(each.verdict)},
                     {"problems", each.problems},
                     {"seconds", or_null(each.seconds)},
                     {"of_baseline", or_null(each.of_baseline)}});
  }
  Json baseline;
  if (results.baseline != nullptr) {
    baseline = {{"folder", results.baseline->folder().string()},
                {"tolerance", results.baseline->tolerance()}};
  }
  return {{"format", results_format},         {"site", results.site},
          {"started", results.started + 'Z'}, {"seconds", results.seconds},
          {"baseline", std::move(baseline)},  {"cases", std::move(cases)}};
}

std::string one_line(std::string text) {
  for (char& letter : text) {
    if (batch::has_control_character({&letter, 1})) letter = ' ';
  }
  return text;
}

}  // namespace gpubatch::check
