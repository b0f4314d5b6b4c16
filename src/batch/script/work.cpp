#include "batch/script/work.hpp"

#include <fmt/format.h>

#include "batch/process.hpp"
#include "batch/script/launch_line.hpp"
#include "batch/script/stop_plan.hpp"

namespace gpubatch::batch {
namespace {

std::string export_line(const Values::value_type& variable) {
  return fmt::format("export {}={}", variable.first, argument_words({variable.second}).front());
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

/// Fills `arms`, and gives the arguments as shell words.
Words describe_points(const Request& request, std::span<const Point> points, const Values& env,
                      Words& arms) {
  const Point& first = points.front();
  const auto shared = static_cast<std::ptrdiff_t>(shared_argument_count(points));
  const bool arguments_vary = std::ranges::any_of(
      points, [&](const Point& point) { return std::ssize(point.arguments) > shared; });
  for (size_t i = 0; i < points.size(); ++i) {
    Words steps;
    for (const auto& variable : points[i].env) {
      if (!env.contains(variable.first)) steps.push_back(export_line(variable));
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
  if (StopPlan(request.job, first).limits_workload) {
    append(arguments, {"--time-limit", "\"${GPUBATCH_TIME_LIMIT}s\""});
  }
  return arguments;
}

/// A name that is no program here may be a word of bash's, or a function from `setup`.
bool needs_shell(const Job& job, const Point& point) {
  if (job.launch != Launch::once || job.container || !point.workdir().empty()) return false;
  return !contains(point.arguments.front(), "/") && !is_on_path(point.arguments.front());
}

void describe_rendezvous(const Job& job, View& view) {
  view["master_addr"] = !job.has_rendezvous()         ? ""
                        : job.site.dialect == "local" ? "127.0.0.1"
                                                      : "$(hostname)";
  view["is_torch"] = job.launch == Launch::torch;
  view["pyxis"] = job.uses_pyxis();
  view["gpu_of_rank"] = job.launch != Launch::per_rank || job.site.gpu_order == "launcher" ? ""
                        : job.site.gpu_order == "descending" ? "-1 - SLURM_LOCALID"
                                                             : "SLURM_LOCALID";
}

}  // namespace

void describe_work(const Request& request, View& view) {
  const Job& job = request.job;
  const Point& first = job.first_point_of(request.part);
  const auto points =
      job.pack ? job.points : std::span(job.points).subspan(request.part.first, request.part.count);
  const Values env = shared_env(points);
  Words exports;
  std::ranges::transform(env, std::back_inserter(exports), export_line);
  Words arms;
  const Words arguments = job.pack ? Words{} : describe_points(request, points, env, arms);
  Words links;
  for (const std::string& name : job.snapshot.names()) links.push_back(shell_word("../" + name));

  view["env"] = exports;
  view["has_cases"] = !arms.empty();
  view["cases"] = arms;
  view["links"] = job.is_sweep ? join(links, " ") : "";
  view["needs_shell"] = needs_shell(job, first);
  view["runs_alone"] = job.launch == Launch::once && !job.uses_pyxis();
  view["launch"] = launch_line(job, first, arguments);
  describe_rendezvous(job, view);
}

}  // namespace gpubatch::batch
