#include "cli/commands.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/encoding.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace gpubatch::cli {
namespace {

using batch::PointStatus;
using batch::RunStatus;
using batch::SubmittedRun;
using batch::Words;
using Rows = std::vector<Words>;

constexpr size_t most_listed_points = 32;
constexpr size_t most_listed_failures = 10;

std::map<batch::State, size_t> counts_of(const RunStatus& status) {
  std::map<batch::State, size_t> counts;
  for (const PointStatus& point : status.points) ++counts[point.state];
  return counts;
}

Words row_of_run(const std::string& name, const SubmittedRun& run, const RunStatus& status,
                 bool has_counts) {
  const PointStatus whole = status.deciding();
  std::string note = run.is_sweep ? counted(run.points.size(), "point") : whole.reason;
  if (run.is_sweep && has_counts) {
    Words counts;
    for (const auto& count : counts_of(status)) {
      counts.insert(counts.begin(), fmt::format("{} {}", count.second, name_of(count.first)));
    }
    note += ": " + batch::join(counts, ", ");
    if (!whole.has_failed() && !whole.reason.empty()) note += " (" + whole.reason + ')';
  }
  return {name, name_of(whole.state), whole.job.id, note};
}

Words row_of_point(const std::string& name, const SubmittedRun& run, const RunStatus& status,
                   size_t point) {
  return {name, name_of(status.points[point].state), run.points[point].label,
          status.points[point].reason};
}

/// Gives how many failures are left out.
size_t add_rows(const SubmittedRun& run, const RunStatus& status, bool is_step, Detail detail,
                Rows& rows) {
  const bool lists_all = detail == Detail::all || (detail == Detail::usual && !is_step &&
                                                   run.points.size() <= most_listed_points);
  const std::string indent = is_step ? "    " : "  ";
  rows.push_back(row_of_run(is_step ? "  " + run.folder.filename().string() : run.folder.string(),
                            run, status, !lists_all));
  size_t failures = 0;
  for (size_t i = 0; run.is_sweep && i < run.points.size(); ++i) {
    if (!lists_all && !status.points[i].has_failed()) continue;
    if (!lists_all && detail == Detail::usual && ++failures > most_listed_failures) continue;
    rows.push_back(row_of_point(indent + run.folder_of(i).filename().string(), run, status, i));
  }
  return failures - std::min(failures, most_listed_failures);
}

Words row_of_whole(const Target& target, const std::vector<RunStatus>& found) {
  if (!target.pipeline) return row_of_run(target.folder, target.runs.front(), found.front(), false);
  const PointStatus whole = target.deciding(found);
  return {target.folder, name_of(whole.state), whole.job.id, counted(found.size(), "step")};
}

/// Each once, after the folder that it is about. Until the points are complete, those of the dry
/// runs count too.
Words warnings_of(const SubmittedRun& run, const RunStatus& status, Range points) {
  Words warnings;
  std::map<std::string, std::vector<size_t>> points_with;
  bool is_complete = true;
  for (size_t i = points.first; i < points.end(); ++i) {
    is_complete = is_complete && status.points[i].state == batch::State::complete;
    for (const std::string& warning : status.points[i].warnings) {
      if (!points_with.contains(warning)) warnings.push_back(warning);
      points_with[warning].push_back(i);
    }
  }
  for (std::string& warning : warnings) {
    const std::vector<size_t>& its = points_with[warning];
    warning =
        fmt::format("{}{}: {}", run.folder_of(its.front()).string(),
                    its.size() > 1 ? fmt::format(" and {} more", its.size() - 1) : "", warning);
  }
  for (const std::string& warning : run.warnings) {
    if (!is_complete && !points_with.contains(warning))
      warnings.push_back(run.folder.string() + ": " + warning);
  }
  return warnings;
}

Words warnings_of(const Target& target, const std::vector<RunStatus>& found) {
  Words warnings;
  for (size_t i = 0; i < found.size(); ++i)
    batch::append(warnings,
                  warnings_of(target.runs[i], found[i], target.points_of(target.runs[i])));
  return warnings;
}

std::string warning_lines(const Words& warnings, Detail detail) {
  const size_t shown =
      detail == Detail::all ? warnings.size() : std::min(warnings.size(), most_listed_failures);
  std::string lines;
  for (size_t i = 0; i < shown; ++i) lines += "warning: " + printable(warnings[i]) + '\n';
  if (shown == warnings.size()) return lines;
  return lines + fmt::format("and {}; status --all lists them all\n",
                             counted(warnings.size() - shown, "more warning"));
}

void describe(const PointStatus& point, Json& json) {
  json["job_id"] = point.job.id;
  json["state"] = name_of(point.state);
  json["exit_status"] = point.exit_status ? Json(*point.exit_status) : Json();
  json["reason"] = point.reason;
  json["restarts"] = point.restarts;
  json["retries"] = point.retries;
}

Json json_of_run(const SubmittedRun& run, const RunStatus& status, Detail detail) {
  Json json{{"format", batch::run_format},
            {"run", run.folder.string()},
            {"name", run.name},
            {"site", run.site}};
  describe(status.deciding(), json);
  json["warnings"] = warnings_of(run, status, {0, run.points.size()});
  if (!run.is_sweep) return json;
  for (const auto& count : counts_of(status)) json["counts"][name_of(count.first)] = count.second;
  Json& points = json["points"] = Json::array();
  for (size_t i = 0; i < run.points.size(); ++i) {
    if (detail == Detail::failed && !status.points[i].has_failed()) continue;
    Json& point = points.emplace_back();
    point["folder"] = run.folder_of(i).string();
    point["label"] = run.points[i].label;
    describe(status.points[i], point);
  }
  return json;
}

Json json_of(const Target& target, const std::vector<RunStatus>& found, Detail detail) {
  const SubmittedRun& first = target.runs.front();
  if (!target.pipeline && !target.point) return json_of_run(first, found.front(), detail);
  Json json{{"format", batch::run_format},
            {"run", target.folder.string()},
            {"name", target.pipeline ? target.pipeline->name : first.name},
            {"site", first.site}};
  describe(target.deciding(found), json);
  json["warnings"] = warnings_of(target, found);
  if (target.point) json["label"] = first.points[*target.point].label;
  for (size_t i = 0; target.pipeline && i < found.size(); ++i) {
    Json& step = json["steps"].emplace_back(json_of_run(target.runs[i], found[i], detail));
    step["step"] = target.pipeline->steps[i];
  }
  return json;
}

int status_of_all(const Words& folders, bool as_json, Detail detail) {
  Rows rows{{"RUN", "STATE", "JOB", "NOTE"}};
  Json list = Json::array();
  Words warnings;
  int exit_status = 0;
  const auto attempt = [&](const std::string& folder, const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      print_message(fmt::format("gpubatch: {}: {}\n", folder, error.what()));
      exit_status = 1;
    }
  };
  batch::StatusQuery query;
  std::vector<Target> targets;
  for (const std::string& folder : folders) {
    attempt(folder, [&] {
      Target target(folder);
      for (const SubmittedRun& run : target.runs) query.add(run);
      targets.push_back(std::move(target));
    });
  }
  for (const Target& target : targets) {
    attempt(target.folder, [&] {
      const std::vector<RunStatus> found = target.statuses(query);
      const auto has_failures = [](const RunStatus& run) {
        return std::ranges::any_of(run.points, &PointStatus::has_failed);
      };
      if (detail == Detail::failed && std::ranges::none_of(found, has_failures)) return;
      rows.push_back(row_of_whole(target, found));
      batch::append(warnings, warnings_of(target, found));
      if (as_json) list.push_back(json_of(target, found, detail));
    });
  }
  print_result(as_json ? to_text(list) : format_table(rows) + warning_lines(warnings, detail));
  return exit_status;
}

int show_status(const Options& options) {
  if (options.has("all") && options.has("failed"))
    throw InputError("--all does not go with --failed");
  const Detail detail = options.has("all")      ? Detail::all
                        : options.has("failed") ? Detail::failed
                                                : Detail::usual;
  if (options.operands().empty()) {
    if (options.has("wait")) throw InputError("--wait needs a RUN");
    return status_of_all(batch::list_runs(batch::runs_folder), options.has("json"), detail);
  }
  const std::string folder = with_last_found(options.operands().front());
  if (const Words runs = batch::list_runs(folder); !runs.empty() && !options.has("wait")) {
    return status_of_all(runs, options.has("json"), detail);
  }
  const Target target(folder);
  const std::vector<RunStatus> found = options.has("wait") ? target.wait() : target.statuses();
  print_result(options.has("json") ? to_text(json_of(target, found, detail))
                                   : status_table(target, found, detail));
  return options.has("wait") ? target.deciding(found).exit_status.value_or(1) : 0;
}

}  // namespace

std::string status_table(const Target& target, const std::vector<RunStatus>& found, Detail detail) {
  const std::string warnings = warning_lines(warnings_of(target, found), detail);
  if (target.point) {
    return format_table(
               {row_of_point(target.folder, target.runs.front(), found.front(), *target.point)}) +
           warnings;
  }
  Rows rows;
  if (target.pipeline) rows.push_back(row_of_whole(target, found));
  size_t left_out = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    left_out += add_rows(target.runs[i], found[i], target.pipeline.has_value(), detail, rows);
  }
  return format_table(rows) +
         (left_out > 0 ? fmt::format("  and {} more; status --failed lists them all\n", left_out)
                       : "") +
         warnings;
}

JobCommand status_command(const Option& wait) {
  return {"status",
          "[RUN]",
          "show the state of a run, or of all under runs/",
          {{"json", "", "print JSON"},
           wait,
           {"failed", "", "only the points, or runs, that failed or were lost"},
           {"all", "", "every point, however many there are"}},
          show_status};
}

}  // namespace gpubatch::cli
