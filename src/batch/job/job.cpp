#include "batch/job/job.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "batch/job/arguments.hpp"
#include "batch/job/sweep.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

constexpr size_t most_restarts = 1000;

/// The site's, less those that the job has its own version of. An empty list loads none.
Words merge_modules(Words modules, const YamlNode& own) {
  if (own && own.items().empty()) return {};
  for (const std::string& module : own.lines()) {
    std::erase_if(modules, [&](auto& other) { return before(other, "/") == before(module, "/"); });
  }
  append(modules, own.lines());
  return modules;
}

LaunchMode read_launch(const YamlNode& node) {
  if (!node) return LaunchMode::per_rank;
  const Words names{"per_rank", "once", "torch", "per_node"};
  return static_cast<LaunchMode>(std::ranges::find(names, node.choice(names)) - names.begin());
}

std::optional<Packing> read_packing(const YamlNode& node) {
  if (!node || node.as_flag() == false) return std::nullopt;
  Packing packing;
  if (node.as_flag()) return packing;
  node.allow_keys({"points_per_job", "at_once"});
  if (const YamlNode& size = node["points_per_job"]) {
    packing.points_per_job = size.count(1, most_points);
  }
  if (const YamlNode& width = node["at_once"]) packing.at_once = width.count(1, most_points);
  return packing;
}

/// A pack has a rank for each point that runs at once, unless the job or site says how many.
Resources fitted_to_pack(const Job& job, Resources asked) {
  if (!job.pack || job.pack->at_once <= asked.ranks()) return asked;
  const YamlNode& at_once = job.file.root["pack"]["at_once"];
  if (asked.gpus_per_node > 0 || asked.written()["ranks_per_node"]) {
    at_once.refuse(fmt::format(
        "each point needs {} of its own, and the job's resources hold {}; they describe the whole "
        "allocation",
        asked.gpus_per_node > 0 ? "a GPU" : "a rank", asked.ranks()));
  }
  YamlNode widened = asked.written();
  widened.set(YamlNode::of(
      "ranks_per_node", std::to_string(ceil_div(job.pack->at_once, asked.nodes)), at_once.place));
  return {std::move(widened), asked.written().place};
}

/// What the job asks for at a point whose resources the sweep changes by `swept`.
Resources resources_with(const Job& job, const YamlNode& swept, ExpansionBudget& budget) {
  const YamlNode& own = job.file.root["resources"];
  YamlNode layers = job.site.resources;
  overlay_resources(layers, own);
  overlay_resources(layers, swept);
  Resources asked =
      fitted_to_pack(job, {std::move(layers), own ? own.key_place : job.file.root.place});
  budget.charge(asked.written(), 1, job.file.root);
  job.site.enforce_limits(asked);
  if (job.has_rendezvous() && asked.gpus_per_node > 1 && job.site.gpu_order == "launcher") {
    job.file.root["launch"].refuse(
        "needs all of a node's GPUs, but the site's launcher binds them");
  }
  if (job.pack && job.points_have_rendezvous() &&
      asked.ranks() > std::max<size_t>(job.pack->at_once, 1)) {
    job.file.root["launch"].refuse(
        fmt::format("a point of a pack is one process; to run {0} such points side by side, set "
                    "pack.at_once to {0}, and to give each point all {0} ranks, remove pack",
                    asked.ranks()));
  }
  return asked;
}

YamlNode resources_among(const YamlNode& values) {
  constexpr std::string_view prefix = "resources.";
  YamlNode swept;
  for (const YamlNode& value : values.entries()) {
    if (!value.key.starts_with(prefix)) continue;
    YamlNode resource = value;
    resource.key.erase(0, prefix.size());
    swept.set(std::move(resource));
  }
  return swept;
}

Values env_of(const Job& job, const PointText& text) {
  Values env;
  // Python holds back what it prints to a file, and a job that is killed loses that.
  if (job.workload.empty()) env["PYTHONUNBUFFERED"] = "1";
  for (const YamlNode* layer : {&job.site.env, &job.file.root["env"]}) {
    for (const YamlNode& entry : layer->entries()) {
      if (entry.key == "CUDA_VISIBLE_DEVICES" && job.site.traits.has_queue()) {
        entry.key_place.refuse("the scheduler sets CUDA_VISIBLE_DEVICES; use gpus_per_node");
      }
      env.erase(entry.key);
      if (entry) env[entry.key] = text.variable(entry);
    }
  }
  env.erase(workdir_variable);
  if (job.file.root["workdir"])
    env[workdir_variable] = job.snapshot.redirected(workdir_of(job, text));
  return env;
}

std::vector<Point> resolve_points(const Job& job, std::vector<YamlNode> swept,
                                  ExpansionBudget& budget) {
  // Each request is worked out once, however many points make it.
  std::map<std::string, Point> known;
  std::map<std::string, size_t> requests;
  std::vector<Point> points;
  points.reserve(swept.size());
  for (YamlNode& values : swept) {
    const YamlNode changes = resources_among(values);
    const std::string key = changes ? to_text(to_json(changes)) : "";
    if (!known.contains(key)) {
      const Resources asked = resources_with(job, changes, budget);
      const auto request = requests.emplace(to_text(to_json(asked.written())), requests.size());
      known.emplace(key, Point{{}, asked, {}, {}, request.first->second});
    }
    Point& point = points.emplace_back(known.at(key));
    point.values = std::move(values);
    const PointText text(job, point, budget);
    point.env = env_of(job, text);
    point.arguments = job.workload.empty() ? command_arguments(job, point, text)
                                           : workload_arguments(job, point, text);
  }
  // Points are numbered request by request, so that those of an array or a pack are in a row.
  if ((job.site.arrays || job.pack) && !std::ranges::is_sorted(points, {}, &Point::request)) {
    std::ranges::stable_sort(points, {}, &Point::request);
  }
  return points;
}

Words read_setup(const Job& job, const YamlNode& first_point) {
  Words setup;
  for (const YamlNode* layer : {&job.site.setup, &job.file.root["setup"]}) {
    for (const YamlNode& line : layer->items()) {
      for (const YamlNode& value : first_point.entries()) {
        if (!contains(line.text(), "{{" + value.key + "}}")) continue;
        line.refuse(fmt::format(
            "a sweep's value is never put into code; pass it as env: {{NAME: '{{{{{}}}}}'}}",
            value.key));
      }
      setup.emplace_back(trim(fill_placeholders(line, {}, steps_for_a_shell(job))));
    }
  }
  return setup;
}

/// A pack's setup runs before any of its points, so such a variable would be empty there.
void refuse_swept_variables_in_setup(const Job& job) {
  const Values shared = shared_env(job.points);
  for (const YamlNode& line : job.file.root["setup"].items()) {
    for (const auto& variable : job.points.front().env) {
      if (shared.contains(variable.first) || !reads_variable(line.text(), variable.first)) continue;
      line.refuse(fmt::format(
          "${} differs between points, but a pack has one setup; use it in the command instead",
          variable.first));
    }
  }
}

}  // namespace

std::string fit_for_a_file(std::string name) {
  constexpr size_t longest = 100;
  name.resize(std::min(name.size(), longest));
  for (char& letter : name) {
    if (!is_word({&letter, 1}, "._+-")) letter = '_';
  }
  return name;
}

std::string Point::label() const {
  Words settings;
  for (const YamlNode& value : values.entries()) {
    const bool is_list = value.kind == YamlNode::Kind::list;
    settings.push_back(value.key + '=' + (is_list ? join(value.lines(), ",") : value.scalar));
  }
  return join(settings, " ");
}

std::string Point::workdir() const {
  return env.contains(workdir_variable) ? env.at(workdir_variable) : "";
}

Values shared_env(std::span<const Point> points) {
  Values shared = points.front().env;
  for (const Point& point : points) {
    std::erase_if(shared, [&](const auto& variable) {
      return point.env.at(variable.first) != variable.second;
    });
  }
  return shared;
}

Job::Job(JobFile job_file, Site job_site) : file(std::move(job_file)), site(std::move(job_site)) {
  const YamlNode& root = file.root;
  name = root["name"] ? root["name"].line() : fit_for_a_file(file.path.stem());
  if (!file.step.empty()) name += '.' + file.step;
  if (file.workload != nullptr) workload = file.workload->name;
  if (const YamlNode& node = root["repeat"]) repeat = node.count(1, most_points);
  is_sweep = root["sweep"] || repeat > 1;
  if (const YamlNode& node = root["max_parallel"]) max_parallel = node.count(1, most_points);
  if (const YamlNode& node = root["max_restarts"]) max_restarts = node.count(0, most_restarts);
  if (const YamlNode& node = root["retries"]) retries = node.count(0, most_restarts);
  if (const auto packing = read_packing(root["pack"]); is_sweep) pack = packing;
  (pack ? pack->launch : launch) = read_launch(root["launch"]);
  modules = merge_modules(site.modules, root["modules"]);
  snapshot = Snapshot(file, run_folder());

  ExpansionBudget budget;
  std::vector<YamlNode> swept = expand_sweep(file, repeat, budget);
  setup = read_setup(*this, swept.front());
  if (root["container"]) container.emplace(*this, PointText(*this, budget));
  if (!workload.empty()) free_names = free_names_of(*this);
  if (workload.empty()) {
    for (const char* key : {"command", "sweep"}) collect_variables(root[key], secrets);
  }
  points = resolve_points(*this, std::move(swept), budget);
  std::erase_if(secrets, [&](const auto& secret) {
    const auto has_it = [&](const std::string& word) {
      return contains(word, late_sign(secret.first));
    };
    return std::ranges::none_of(
        points, [&](const Point& point) { return std::ranges::any_of(point.arguments, has_it); });
  });
  std::vector<size_t> all(points.size());
  std::iota(all.begin(), all.end(), 0);
  layout = lay_out(*this, all, 0);

  check_distinct_outputs(*this);
  if (pack) refuse_swept_variables_in_setup(*this);
  if (workload.empty()) warn_of_missed_files(*this, budget);
  for (const char* key : {"setup", "directives", "modules", "name"}) {
    budget.charge(root[key], layout.parts.size(), root);  // Each script has them.
  }
  if (max_restarts + retries > 0 && !site.traits.requeues &&
      site.least_limit(points.front().resources, &Limits::jobs) == 1) {
    budget.warn(
        root[max_restarts > 0 ? "max_restarts" : "retries"],
        "the queue holds one job at a time, so this one cannot submit its successor; use resume");
  }
  warnings = budget.warnings();
  bytes = budget.bytes();
}

std::string Job::file_name() const { return fit_for_a_file(name); }

std::string Job::program() const { return snapshot.redirected(file.workload->command()); }

std::string Job::run_folder() const {
  return std::string(run_folder_sign) + (is_sweep ? "/.." : "");
}

const Point& Job::first_point_of(const Part& part) const {
  return points[pack ? layout.packs.at(part.first).front() : part.first];
}

size_t Job::at_once(const Resources& asked) const {
  const size_t most = pack->at_once > 0 ? pack->at_once : asked.ranks();
  return max_parallel > 0 ? std::min(most, max_parallel) : most;
}

std::vector<Job> resolve_jobs(std::vector<JobFile> files, const Site& site) {
  constexpr size_t most_bytes = 512 * mib;
  std::vector<Job> jobs;
  size_t bytes = 0;
  for (JobFile& file : files) {
    const Job& job = jobs.emplace_back(std::move(file), site);
    bytes += job.bytes + job.points.size() * sizeof(Point);
    if (bytes <= most_bytes) continue;
    job.file.root.place.refuse("with their points written out, the steps so far are more than " +
                               format_size(most_bytes));
  }
  return jobs;
}

void check_acceptable(std::span<const Job> jobs) {
  std::map<std::string, size_t> jobs_in_queue;
  for (const Job& job : jobs) {
    for (const Part& part : job.layout.parts) {
      const Resources& asked = job.first_point_of(part).resources;
      const size_t most = job.site.least_limit(asked, &Limits::jobs);
      const size_t queued = jobs_in_queue[asked.queue + '\n' + asked.qos] += part.count;
      if (most > 0 && queued > most) {
        asked.refuse("queue",
                     fmt::format("at {} it holds {} of yours at a time, queued or running; {}",
                                 job.site.name, counted(most, "job"),
                                 job.pack       ? "raise pack.points_per_job"
                                 : job.is_sweep ? "each point is a job, unless you use pack"
                                                : "each step is a job"));
      }
      for (const std::string& key : job.site.required) {
        if (asked.written()[key]) continue;
        asked.refuse(
            key,
            fmt::format("site {} needs one; write it under resources, or --set resources.{}=...",
                        job.site.name, key));
      }
    }
  }
}

}  // namespace gpubatch::batch
