#include "batch/script/script.hpp"

#include <fmt/format.h>

#include "batch/job/site.hpp"
#include "batch/script/dialect.hpp"
#include "batch/script/launch_plan.hpp"
#include "batch/script/template.hpp"
#include "batch/yaml/yaml.hpp"

namespace gpubatch::batch {
namespace {

std::string unless_zero(size_t value) { return value > 0 ? std::to_string(value) : ""; }

/// A shell word, in which run_folder_sign is the script's variable.
std::string word_with_folder(const std::string& text) {
  const auto variable = [](size_t levels_up) -> std::string {
    if (levels_up == 0) return "\"$GPUBATCH_RUN_DIR\"";
    return "\"${GPUBATCH_RUN_DIR%" + join(Words(levels_up, "/*"), "") + "}\"";
  };
  return text.empty() ? "''" : with_folder(text, variable, shell_word);
}

/// The exports of those in `env` that `shared` lacks.
Words exports_of(const Values& env, const Values& shared = {}) {
  Words lines;
  for (const auto& [name, value] : env) {
    if (!shared.contains(name))
      lines.push_back(fmt::format("export {}={}", name, word_with_folder(value)));
  }
  return lines;
}

/// `setup` may read the variables, so the script sets them. A pack's has only the shared ones.
void describe_setup(const ScriptRequest& request, View& view) {
  const Job& job = request.job;
  const auto points =
      job.pack ? job.points : std::span(job.points).subspan(request.part.first, request.part.count);
  const Values shared = shared_env(points);
  Words cases;
  for (size_t i = 0; !job.pack && shared.size() < points[0].env.size() && i < points.size(); ++i) {
    cases.push_back(fmt::format("{}) {} ;;", request.part.first + i,
                                join(exports_of(points[i].env, shared), "; ")));
  }
  Words setup;
  bool needs_module = !job.modules.empty();
  for (const std::string& line : job.setup) {
    setup.push_back(line);
    if (contains(line.substr(line.rfind('\n') + 1), "&&")) {
      setup.emplace_back("(exit $?) # set -e overlooks a failure before &&");
    }
    needs_module = needs_module || contains(line, "module ");
  }
  Words links;
  for (const std::string& name : job.snapshot.names()) links.push_back(shell_word("../" + name));
  view.insert({{"env", exports_of(shared)},
               {"has_cases", !cases.empty()},
               {"cases", cases},
               {"links", job.is_sweep ? join(links, " ") : ""},
               {"modules", join(shell_words(job.modules), " ")},
               {"login_shell", needs_module},
               {"has_setup", !setup.empty()},
               {"setup", setup}});
}

/// For the reader of the script: what the first point's launch comes to.
std::string summary_of(const ScriptRequest& request, const Plan& plan) {
  const Job& job = request.job;
  Words words(plan.launcher.begin(), plan.launcher.end() - (plan.uses_pyxis ? 4 : 0));
  append(words, task_of(job, job.first_point_of(request.part), "gpubatch").command);
  for (std::string& word : words) word = shell_word(with_signs_named(word));
  return join(words, " ");
}

View common_view(const ScriptRequest& request, const Destination& destination, const Plan& plan) {
  const Job& job = request.job;
  const Resources& asked = request.resources();
  const StopPlan stop(job, job.first_point_of(request.part));
  for (size_t i = request.part.first; !job.pack && i <= request.part.last(); ++i) {
    if (StopPlan(job, job.points[i]) == stop) continue;
    job.file.root["sweep"].refuse("all points or none must set time-limit, or turn checkpoint off");
  }
  const size_t threads =
      job.launch == LaunchMode::once ? asked.cpus_per_node() : asked.cpus_per_rank;
  View view{
      {"site", shell_word(job.site.name)},
      {"job_file", shell_word(job.file.path.string())},
      {"job_dir", shell_word(job.file.path.parent_path().string())},
      {"gpubatch", shell_word(destination.gpubatch.string())},
      {"summary", summary_of(request, plan)},
      {"is_command", job.workload.empty() || job.pack},
      {"nodes", std::to_string(asked.nodes)},
      {"ranks", std::to_string(asked.ranks())},
      {"ranks_per_node", std::to_string(asked.ranks_per_node)},
      {"cpus_per_rank", std::to_string(asked.cpus_per_rank)},
      {"gpus_per_node", std::to_string(asked.gpus_per_node)},
      {"has_gpus", asked.gpus_per_node > 0},
      {"threads", unless_zero(!plan.is_local || asked.written()["cpus_per_rank"] ? threads : 0)},
      {"walltime", asked.seconds > 0 ? format_walltime(asked.seconds) : ""},
      {"exclusive", asked.exclusive},
      {"array", request.array_range()},
      {"has_rendezvous", job.has_rendezvous()},
      {"passes_variables", !plan.export_option.empty()},
      {"awaits", !plan.after.empty()},
      {"takes_warning", stop.takes_warning},
      // Slurm's warning comes up to a minute early, and a pack has no use for it.
      {"margin", unless_zero(job.pack ? 0 : stop.margin)},
      {"deadline", unless_zero(stop.deadline)},
      {"max_restarts", unless_zero(job.max_restarts)},
      {"retries", unless_zero(job.retries)},
      {"requeues", job.retries + job.max_restarts > 0},
      {"directives", Words{}},
      {"has_expect", !plan.expect.empty()},
      {"has_scheduler_log", job.site.traits.has_node_file()},
      {"own_log", false},
      {"optional_modules", false},
      {"job_json", destination.folder_exists || job.pack
                       ? shell_word((destination.folder / resolved_job_file).string())
                       : fmt::format("\"$GPUBATCH_RUN_DIR/{}\"", resolved_job_file)},
      {"jobs", ""},
  };
  describe_setup(request, view);
  return view;
}

/// A shell word for the folder that a point runs in.
std::string folder_word(const ScriptRequest& request, const Destination& destination,
                        const View& view) {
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

Words lines_of(const ScriptRequest& request, const Plan& plan,
               const std::filesystem::path& gpubatch) {
  const Job& job = request.job;
  Words lines{line_of(plan)};
  for (size_t number = request.part.first; number <= request.part.last(); ++number) {
    lines.push_back(line_of(job.is_sweep ? fmt::format("{}{}", request.prefix(), number) : "",
                            job.pack ? Task{} : task_of(job, job.points[number], gpubatch)));
  }
  return lines;
}

/// qsub has no option that undoes an array or a dependency, so a successor has a script of its own.
View successor_view(View view, Plan& plan) {
  plan.has_scheduler_log = !is_among(std::get<std::string>(view["log"]), {"", "/dev/null"});
  if (plan.has_scheduler_log) view["log"] = "";
  if (!std::get<std::string>(view["point"]).empty()) view["point"] = late_sign("point");
  view["array"] = view["after"] = "";
  view["folder"] = late_sign("folder");
  return view;
}

}  // namespace

std::vector<Script> render_scripts(const Job& job, const Destination& destination) {
  const auto dialect = make_dialect(job.site.dialect);
  const bool is_own = !job.site.template_path.empty();
  const std::string source = is_own ? job.site.template_path : dialect->template_path();
  const std::string text = is_own ? read_small_file(source) : std::string(built_in_text(source));
  const TemplateOutline outline(text, source);
  if (job.container) require_mountable(destination.folder, {"--run-dir"});

  std::vector<Script> scripts;
  for (const Part& part : job.layout.parts) {
    const ScriptRequest request{job, part, destination.folder_exists ? destination.folder : "",
                                destination.after};
    Plan plan = plan_of(request);
    View view = common_view(request, destination, plan);
    dialect->describe(request, view);
    view["point"] = request.is_array() ? view["index"] : "";
    view["folder"] = folder_word(request, destination, view);
    view["has_epilogue"] = outline.has_epilogue && is_own;
    const Directives directives(request, *dialect, render_template(outline.head, view));
    view["directives"] = directives.raw;
    const bool may_repeat = job.retries + job.max_restarts + plan.after.size() > 0;
    if (may_repeat && job.site.traits.needs_successor()) {
      plan.successor = render_template(text, successor_view(view, plan), source);
    }
    Words lines = lines_of(request, plan, destination.gpubatch);
    if (!destination.folder_exists && !job.pack) view["jobs"] = jobs_member(lines);
    scripts.push_back({render_template(text, view, source), directives.subjects, std::move(lines)});
  }
  return scripts;
}

}  // namespace gpubatch::batch
