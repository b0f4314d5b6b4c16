#include "batch/job/job.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "batch/job/arguments.hpp"
#include "batch/job/sweep.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

constexpr size_t most_restarts = 1000;

std::string fit_for_a_file(std::string name) {
  constexpr size_t longest = 100;
  name.resize(std::min(name.size(), longest));
  for (char& letter : name) {
    if (!is_word({&letter, 1}, "._+-")) letter = '_';
  }
  return name;
}

/// The site's, less those that the job has its own version of. An empty list loads none.
Words merge_modules(Words modules, const YamlNode& own) {
  if (own && own.items().empty()) return {};
  for (const std::string& module : own.lines()) {
    std::erase_if(modules, [&](auto& other) { return before(other, "/") == before(module, "/"); });
  }
  append(modules, own.lines());
  return modules;
}

Resources resources_of(const Job& job, const YamlNode& point) {
  constexpr std::string_view prefix = "resources.";
  YamlNode swept;
  for (YamlNode value : point.entries()) {
    if (!value.key.starts_with(prefix)) continue;
    value.key.erase(0, prefix.size());
    swept.set(std::move(value));
  }
  const YamlNode& own = job.file.root["resources"];
  YamlNode layers = job.site.resources;
  overlay_resources(layers, own);
  overlay_resources(layers, swept);
  return {std::move(layers), own ? own.key_place : job.file.root.place};
}

Values env_of(const Job& job, const PointText& text) {
  Values env;
  // Python holds back what it prints to a file, and a job that is killed loses that.
  if (job.workload.empty()) env["PYTHONUNBUFFERED"] = "1";
  for (const YamlNode* layer : {&job.site.env, &job.file.root["env"]}) {
    for (const YamlNode& entry : layer->entries()) {
      if (entry.key == "CUDA_VISIBLE_DEVICES" && job.site.dialect != "local") {
        entry.key_place.refuse("the scheduler sets CUDA_VISIBLE_DEVICES; use gpus_per_node");
      }
      env.erase(entry.key);
      if (entry) env[entry.key] = text.literal(entry);
    }
  }
  return env;
}

Point resolve_point(const Job& job, const YamlNode& values, Ledger& ledger) {
  const PointText text(job, values, ledger);
  Point point{values, resources_of(job, values), {}, env_of(job, text)};
  ledger.charge(point.resources.written(), 1, job.file.root);
  job.site.enforce_limits(point.resources);
  point.arguments = job.workload.empty() ? command_arguments(job, point, text)
                                         : workload_arguments(job, point, text);
  return point;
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
      setup.emplace_back(trim(line.text()));
    }
  }
  return setup;
}

/// The sweep's values for each point. The repeats of a point are adjacent.
std::vector<YamlNode> values_of_points(const YamlNode& root, size_t repeat, Ledger& ledger) {
  const std::vector<YamlNode> swept =
      root["sweep"] ? expand_sweep(root["sweep"], ledger) : std::vector<YamlNode>(1);
  if (swept.size() * repeat > most_points) {
    root["repeat"].refuse(fmt::format("with the sweep's {} points, that is more than {} in all",
                                      swept.size(), most_points));
  }
  std::vector<YamlNode> repeated;
  for (const YamlNode& values : swept) {
    ledger.charge(values, repeat - 1, root["repeat"]);
    repeated.insert(repeated.end(), repeat, values);
  }
  return repeated;
}

}  // namespace

std::string Point::label() const {
  Words settings;
  for (const YamlNode& value : values.entries()) {
    const bool is_list = value.kind == YamlNode::Kind::list;
    settings.push_back(value.key + '=' + (is_list ? join(value.lines(), ",") : value.scalar));
  }
  return join(settings, " ");
}

Job::Job(JobFile job_file, Site job_site) : file(std::move(job_file)), site(std::move(job_site)) {
  const YamlNode& root = file.root;
  name = root["name"] ? root["name"].line() : fit_for_a_file(file.path.stem());
  if (file.workload != nullptr) workload = file.workload->name;
  launches_ranks = root["launch"].scalar != "once";
  if (const YamlNode& node = root["repeat"]) repeat = node.count(1, most_points);
  is_sweep = root["sweep"] || repeat > 1;
  if (const YamlNode& node = root["max_parallel"]) max_parallel = node.count(1, most_points);
  if (const YamlNode& node = root["max_restarts"]) max_restarts = node.count(0, most_restarts);
  modules = merge_modules(site.modules, root["modules"]);

  Ledger ledger;
  const std::vector<YamlNode> swept = values_of_points(root, repeat, ledger);
  setup = read_setup(*this, swept.front());

  // Points are numbered part by part, so that a point's number is its index in its array.
  std::map<std::string, size_t> group_of_request;
  std::vector<std::vector<Point>> groups;
  for (const YamlNode& values : swept) {
    Point point = resolve_point(*this, values, ledger);
    const std::string request =
        site.arrays ? to_text(to_json(point.resources.written())) : std::to_string(groups.size());
    const size_t group = group_of_request.emplace(request, groups.size()).first->second;
    groups.resize(group_of_request.size());
    groups[group].push_back(std::move(point));
  }
  for (const std::vector<Point>& group : groups) {
    parts.push_back({points.size(), group.size()});
    points.insert(points.end(), group.begin(), group.end());
  }
  if (max_parallel > 0 && parts.size() > 1 && site.dialect != "local") {
    root["max_parallel"].refuse("can hold back only one job array, and this sweep is several jobs");
  }
  check_distinct_outputs(*this);
  for (const char* key : {"setup", "directives", "modules", "name"}) {
    ledger.charge(root[key], parts.size(), root);  // Each script has them.
  }
  if (max_restarts > 0 && site.dialect != "slurm" &&
      site.least_limit(points.front().resources, &Limits::jobs) == 1) {
    ledger.warn(
        root["max_restarts"],
        "the queue holds one job at a time, so this one cannot submit its successor; use resume");
  }
  warnings = ledger.warnings();
}

std::string Job::file_name() const { return fit_for_a_file(name); }

void Job::check_acceptable() const {
  std::map<std::string, size_t> jobs_in_queue;
  for (const Part& part : parts) {
    const Resources& asked = points[part.first].resources;
    const size_t most = site.least_limit(asked, &Limits::jobs);
    const size_t jobs = jobs_in_queue[asked.queue + '\n' + asked.qos] += part.count;
    if (most == 0 || jobs <= most) continue;
    asked.refuse(
        "queue",
        fmt::format(
            "at {} it holds {} of yours at a time, queued or running, and each point is a job",
            site.name, counted(most, "job")));
  }
  for (const Point& point : points) {
    for (const std::string& key : site.required) {
      if (point.resources.written()[key]) continue;
      point.resources.refuse(
          key, fmt::format("site {} needs one; write it under resources, or --set resources.{}=...",
                           site.name, key));
    }
  }
}

}  // namespace gpubatch::batch
