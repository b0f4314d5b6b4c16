#include "batch/script/script.hpp"

#include <fmt/format.h>

#include "batch/job/built_in.hpp"
#include "batch/process.hpp"
#include "batch/run/run.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/script/directives.hpp"
#include "batch/script/stop_plan.hpp"
#include "batch/script/work.hpp"
#include "batch/yaml/yaml.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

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
  const StopPlan plan(job, job.first_point_of(request.part));
  for (size_t i = request.part.first; !job.pack && i <= request.part.last(); ++i) {
    if (StopPlan(job, job.points[i]) == plan) continue;
    job.file.root["sweep"].refuse("all points or none must set time-limit, or turn checkpoint off");
  }
  const auto number = [](size_t value) { return value > 0 ? std::to_string(value) : ""; };
  const std::string scheduler = scheduler_of(job.site.dialect);
  view["takes_warning"] = plan.takes_warning;
  // Slurm's warning comes up to a minute early, and a pack has no use for it.
  view["margin"] = job.pack ? "" : number(plan.margin);
  view["deadline"] = number(plan.deadline);
  view["max_restarts"] = number(job.max_restarts);
  view["restart"] = command_of_gpubatch("restart-job", scheduler);
  view["is_local"] = scheduler == "local";
  view["await"] = request.after.runs.empty() || scheduler == "local"
                      ? ""
                      : command_of_gpubatch("await-runs", scheduler) + ' ' +
                            join(shell_words(request.after.runs), " ");
}

void describe_retries(const Request& request, View& view) {
  const Job& job = request.job;
  const bool is_local = job.site.dialect == "local";
  // A pack that its walltime ends can go on from the points that it has finished.
  const size_t restarts = job.pack && !is_local ? job.max_restarts : 0;
  const size_t walltime = is_local ? 0 : request.resources().seconds;
  // The scheduler's clock started a little before the script.
  const size_t due = walltime - std::min(std::clamp<size_t>(walltime / 20, 2, 60), walltime / 2);
  view["retries"] = job.retries > 0 ? std::to_string(job.retries) : "";
  view["requeues"] = job.retries + job.max_restarts > 0;
  view["due"] = walltime > 0 ? std::to_string(due) : "";
  view["retry"] =
      is_local || job.retries + restarts == 0
          ? ""
          : fmt::format("{} {} {} {}",
                        command_of_gpubatch("retry-job", scheduler_of(job.site.dialect)),
                        job.retries, restarts, walltime > 0 ? "\"$due\"" : "0");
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
      {"kind", job.pack               ? std::string(pack_kind)
               : job.workload.empty() ? "command"
                                      : job.workload},
      {"is_command", job.workload.empty() || job.pack},
      {"is_pack", job.pack.has_value()},
      {"nodes", std::to_string(asked.nodes)},
      {"ranks", std::to_string(asked.ranks())},
      {"ranks_per_node", std::to_string(asked.ranks_per_node)},
      {"cpus_per_rank", std::to_string(asked.cpus_per_rank)},
      {"gpus_per_node", std::to_string(asked.gpus_per_node)},
      {"has_gpus", asked.gpus_per_node > 0},
      {"threads", sets_threads ? std::to_string(job.launch == Launch::once ? asked.cpus_per_node()
                                                                           : asked.cpus_per_rank)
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
  describe_retries(request, view);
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
  return fmt::format("{}/{}{}", word, request.prefix(),
                     request.is_array() ? "$point" : std::to_string(request.part.first));
}

/// A site's own template may be older than a feature, and must not pass over it.
void require_support(const Request& request, const View& view, const std::string& script) {
  const Job& job = request.job;
  const auto lacks = [&](const std::string& what) {
    return fmt::format("the template {} lacks {}", job.site.template_path, what);
  };
  if (job.retries > 0 && !job.pack && !contains(script, "retry-job")) {
    job.file.root["retries"].refuse(lacks("the lines for this, which {{> work}} has"));
  }
  if (request.is_array() && request.part.offset > 0 &&
      !contains(script, std::get<std::string>(view.at("index")))) {
    job.file.root.refuse(lacks("point={{index}}, which a sweep of several arrays needs"));
  }
}

}  // namespace

Words render_scripts(const Job& job, const Destination& destination) {
  const auto dialect = make_dialect(job.site.dialect);
  const bool is_own = !job.site.template_path.empty();
  const std::string source = is_own ? job.site.template_path : dialect->template_path();
  const std::string text = is_own ? read_small_file(source) : std::string(built_in_text(source));

  // A site's own template may leave the log to the scheduler, as long as only one job writes it.
  const bool opens_log = !is_own || destination.resumes || job.max_restarts + job.retries > 0 ||
                         destination.after.jobs_may_change;

  if (job.container) require_mountable(destination.folder, {"--run-dir"});

  Words scripts;
  for (const Part& part : job.layout.parts) {
    const Request request{job, part, destination.folder_exists ? destination.folder : "",
                          destination.after, opens_log};
    View view = common_view(request, destination);
    dialect->describe(request, view);
    view["folder"] = folder_word(request, destination, view);
    view["directives"] = raw_directives(request, *dialect, render_template(text, view, source));
    scripts.push_back(render_template(text, view, source));
    require_support(request, view, scripts.back());
  }
  return scripts;
}

}  // namespace gpubatch::batch
