#include "batch/script/script.hpp"

#include <fmt/format.h>

#include <span>

#include "batch/job/built_in.hpp"
#include "batch/process.hpp"
#include "batch/run/run.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/script/directives.hpp"
#include "batch/script/launch_line.hpp"
#include "batch/script/stop_plan.hpp"
#include "batch/yaml/yaml.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

std::string export_line(const Values::value_type& variable) {
  return fmt::format("export {}={}", variable.first, shell_word(variable.second));
}

/// Shell words, in which the run's folder is the script's variable.
Words argument_words(const Words& arguments) {
  Words words;
  for (const std::string& argument : arguments) {
    Words pieces;
    for (const std::string_view piece : split(argument, run_folder_sign.front())) {
      pieces.push_back(piece.empty() && !argument.empty() ? "" : shell_word(piece));
    }
    words.push_back(join(pieces, R"("$GPUBATCH_RUN_DIR")"));
  }
  return words;
}

/// How many leading arguments all points have in common, less an option whose value differs.
size_t shared_argument_count(std::span<const Point> points) {
  const Words& first = points.front().arguments;
  auto end = first.end();
  bool all_same = true;
  for (const Point& point : points) {
    end = std::mismatch(first.begin(), end, point.arguments.begin(), point.arguments.end()).first;
    all_same = all_same && point.arguments == first;
  }
  if (!all_same && end != first.begin() && (end - 1)->starts_with('-')) --end;
  return static_cast<size_t>(end - first.begin());
}

/// What all points share is written once, and the rest as the arms of a `case`.
void describe_work(const Request& request, View& view) {
  const auto points = std::span(request.job.points).subspan(request.part.first, request.part.count);
  const Point& first = points.front();
  const auto shared = static_cast<std::ptrdiff_t>(shared_argument_count(points));
  const bool arguments_vary = std::any_of(points.begin(), points.end(), [&](const Point& point) {
    return std::ssize(point.arguments) > shared;
  });
  const auto varies = [&](const Values::value_type& variable) {
    return std::any_of(points.begin(), points.end(), [&](const Point& point) {
      return point.env.at(variable.first) != variable.second;
    });
  };

  Words exports;
  for (const auto& variable : first.env) {
    if (!varies(variable)) exports.push_back(export_line(variable));
  }
  Words arms;
  for (size_t i = 0; i < points.size(); ++i) {
    Words steps;
    for (const auto& variable : points[i].env) {
      if (!is_among(export_line(variable), exports)) steps.push_back(export_line(variable));
    }
    if (arguments_vary) {
      const Words own(points[i].arguments.begin() + shared, points[i].arguments.end());
      steps.push_back(fmt::format("varying=({})", join(argument_words(own), " ")));
    }
    if (steps.empty()) continue;
    arms.push_back(fmt::format("{}) {} ;;", request.part.first + i, join(steps, "; ")));
  }
  Words arguments = argument_words({first.arguments.begin(), first.arguments.begin() + shared});
  if (arguments_vary) arguments.emplace_back("\"${varying[@]}\"");

  if (!request.job.workload.empty() && StopPlan(request.job, first).deadline > 0) {
    append(arguments, {"--time-limit", "\"${GPUBATCH_TIME_LIMIT}s\""});
  }

  view["env"] = exports;
  view["has_cases"] = !arms.empty();
  view["cases"] = arms;
  // A name that is no program here may be a word of bash's, or a function from `setup`.
  view["needs_shell"] = !request.job.launches_ranks && !contains(first.arguments.front(), "/") &&
                        !is_on_path(first.arguments.front());
  view["launch"] = launch_line(request.job, first, arguments);
}

void describe_setup(const Job& job, View& view) {
  Words setup;
  bool needs_module = !job.modules.empty();
  for (const std::string& line : job.setup) {
    setup.push_back(line);
    if (contains(line.substr(line.rfind('\n') + 1), "&&")) {
      setup.emplace_back("(exit $?) # set -e overlooks a failure before &&");
    }
    needs_module = needs_module || contains(line, "module ");
  }
  view["modules"] = join(shell_words(job.modules), " ");
  view["login_shell"] = needs_module;
  view["has_setup"] = !setup.empty();
  view["setup"] = setup;
}

/// A job may lack the scheduler's commands on its PATH, so it is told where they are here.
std::string command_of_gpubatch(const std::string& name, const std::string& scheduler) {
  const auto folder =
      scheduler == "local" ? "" : folder_on_path(scheduler == "slurm" ? "scontrol" : "qsub");
  const std::string path = folder.empty() ? "" : "PATH=" + shell_word(folder.string()) + ":$PATH ";
  return fmt::format(R"({}"$gpubatch" {} {} "$0")", path, name, scheduler);
}

void describe_stopping(const Request& request, View& view) {
  const Job& job = request.job;
  const StopPlan plan(job, job.points[request.part.first]);
  for (size_t i = request.part.first; i <= request.part.last(); ++i) {
    if (StopPlan(job, job.points[i]) == plan) continue;
    job.file.root["sweep"].refuse("all points or none must set time-limit, or turn checkpoint off");
  }
  const auto number = [](size_t value) { return value > 0 ? std::to_string(value) : ""; };
  const std::string scheduler = scheduler_of(job.site.dialect);
  view["takes_warning"] = plan.takes_warning;
  view["margin"] = number(plan.margin);
  view["deadline"] = number(plan.deadline);
  view["max_restarts"] = number(job.max_restarts);
  view["restart"] = command_of_gpubatch("restart-job", scheduler);
  view["is_local"] = scheduler == "local";
  view["await"] = request.after.runs.empty() || scheduler == "local"
                      ? ""
                      : command_of_gpubatch("await-runs", scheduler) + ' ' +
                            join(shell_words(request.after.runs), " ");
}

View common_view(const Request& request, const Destination& destination) {
  const Job& job = request.job;
  const Resources& asked = request.resources();
  const bool sets_threads = job.site.dialect != "local" || asked.written()["cpus_per_rank"];
  View view{
      {"site", shell_word(job.site.name)},
      {"job_file", shell_word(job.file.path.string())},
      {"job_dir", shell_word(job.file.path.parent_path().string())},
      {"gpubatch", shell_word(destination.gpubatch.string())},
      {"kind", job.workload.empty() ? "command" : job.workload},
      {"is_command", job.workload.empty()},
      {"nodes", std::to_string(asked.nodes)},
      {"ranks", std::to_string(asked.ranks())},
      {"ranks_per_node", std::to_string(asked.ranks_per_node)},
      {"cpus_per_rank", std::to_string(asked.cpus_per_rank)},
      {"gpus_per_node", std::to_string(asked.gpus_per_node)},
      {"has_gpus", asked.gpus_per_node > 0},
      {"threads", sets_threads ? std::to_string(job.launches_ranks ? asked.cpus_per_rank
                                                                   : asked.cpus_per_node())
                               : ""},
      {"walltime", asked.seconds > 0 ? format_walltime(asked.seconds) : ""},
      {"exclusive", asked.exclusive},
      {"array", request.array_range()},
      {"first_point", std::to_string(request.part.first)},
      {"last_point", std::to_string(request.part.last())},
      {"directives", Words{}},
      {"own_log", false},
      {"optional_modules", false},
  };
  describe_setup(job, view);
  describe_work(request, view);
  describe_stopping(request, view);
  return view;
}

/// A shell word for the folder that a point runs in.
std::string folder_word(const Request& request, const Destination& destination, const View& view) {
  std::string word = shell_word(destination.folder.string());
  if (destination.folder.empty()) {
    const auto stem =
        std::filesystem::current_path() / runs_folder / (request.job.file_name() + '-');
    word = shell_word(stem.string()) + std::get<std::string>(view.at("run_id"));
  }
  if (!request.job.is_sweep) return word;
  return fmt::format("{}/{}{}", word, point_prefix,
                     request.is_array() ? "$point" : std::to_string(request.part.first));
}

}  // namespace

Words render_scripts(const Job& job, const Destination& destination) {
  const auto dialect = make_dialect(job.site.dialect);
  const bool is_own = !job.site.template_path.empty();
  const std::string source = is_own ? job.site.template_path : dialect->template_path();
  const std::string text = is_own ? read_small_file(source) : std::string(built_in_text(source));

  // A site's own template may leave the log to the scheduler, as long as only one job writes it.
  const bool opens_log =
      !is_own || destination.resumes || job.max_restarts > 0 || destination.after.jobs_may_change;

  Words scripts;
  for (const Part& part : job.parts) {
    const Request request{job, part, destination.folder_exists ? destination.folder : "",
                          destination.after, opens_log};
    View view = common_view(request, destination);
    dialect->describe(request, view);
    view["folder"] = folder_word(request, destination, view);
    view["directives"] = raw_directives(request, *dialect, render_template(text, view, source));
    scripts.push_back(render_template(text, view, source));
  }
  return scripts;
}

}  // namespace gpubatch::batch
