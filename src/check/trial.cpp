#include "check/trial.hpp"

#include <fmt/format.h>

#include <set>

#include "check/results.hpp"
#include "core/environment.hpp"
#include "core/text.hpp"

namespace gpubatch::check {
namespace {

using batch::Words;

Words job_files_in(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) {
    if (error) throw InputError(fmt::format("cannot read {}: {}", path, error.message()));
    return {path};
  }
  Words files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    const bool is_hidden = entry.path().filename().string().starts_with('.');
    if (!is_hidden &&
        batch::is_among(to_lower(entry.path().extension().string()), {".yaml", ".yml"})) {
      files.push_back(entry.path());
    }
  }
  if (error) throw InputError(fmt::format("cannot read {}: {}", path, error.message()));
  if (files.empty()) throw InputError(path + " holds no job file (*.yaml or *.yml)");
  std::sort(files.begin(), files.end(), natural_less);
  return files;
}

/// `wanted`, or that with -2, -3 and so on if it is taken.
std::string take_name(const std::string& wanted, std::set<std::string>& taken) {
  std::string name = wanted;
  for (size_t n = 2; !taken.insert(name).second; ++n) name = fmt::format("{}-{}", wanted, n);
  return name;
}

batch::Job load_for_host(const std::string& file, const std::string& host,
                         const Selection& selection) {
  Words changes = selection.changes;
  if (!host.empty()) {
    batch::append(changes, {"resources.nodes=1", fmt::format("resources.nodelist=['{}']", host)});
  }
  batch::JobFile job = batch::read_job_file(file, changes).front();
  if (!job.step.empty())
    job.root.place.refuse("check takes single jobs; submit runs a file of steps");
  return {std::move(job), selection.site};
}

/// Without a scheduler the job would run here, and pass in the other host's name.
bool can_reach(const batch::Site& site, const std::string& host) {
  return site.traits.has_queue() ||
         batch::is_among(host, {"", "localhost", host_name(), batch::before(host_name(), ".")});
}

Case new_case(const std::string& job, const std::string& host, const std::string& label,
              const std::string& repeat) {
  Words parts{job, label, repeat, host.empty() ? "" : "on " + host};
  std::erase(parts, "");
  Case fresh;
  fresh.name = batch::join(parts, " ");
  fresh.job = job;
  fresh.host = host;
  fresh.label = label;
  return fresh;
}

Cases cases_of(const batch::Job& job, const std::string& host) {
  Words labels;
  for (const batch::Point& point : job.points) labels.push_back(point.label());
  std::map<std::string, size_t> uses;
  for (const std::string& label : labels) ++uses[label];
  Cases cases;
  std::map<std::string, size_t> seen;
  for (const std::string& label : labels) {
    const bool repeats = uses[label] > 1;
    cases.push_back(
        new_case(job.name, host, label, repeats ? fmt::format("#{}", ++seen[label]) : ""));
  }
  return cases;
}

}  // namespace

void Trial::fail(Verdict how, const std::string& problem) {
  for (Case& each : cases) each.fail(how, problem);
}

std::vector<Trial> plan_trials(const Selection& selection) {
  Words files;
  std::set<std::filesystem::path> seen;
  for (const std::string& path : selection.paths) {
    for (const std::string& file : job_files_in(path)) {
      if (seen.insert(std::filesystem::absolute(file).lexically_normal()).second) {
        files.push_back(file);
      }
    }
  }

  std::vector<Trial> trials;
  std::map<std::string, std::set<std::string>> names_on_host;
  std::set<std::string> folders{".", "..", std::string(results_file)};
  for (const std::string& file : files) {
    for (const std::string& host : selection.hosts.empty() ? Words{""} : selection.hosts) {
      Trial& trial = trials.emplace_back();
      try {
        batch::Job job = load_for_host(file, host, selection);
        if (!can_reach(job.site, host)) {
          throw InputError(fmt::format("site {} runs jobs only on {}; name a scheduler with --site",
                                       job.site.name, host_name()));
        }
        job.name = take_name(job.name, names_on_host[host]);
        trial.folder_name = take_name(job.file_name() + (host.empty() ? "" : '@' + host), folders);
        trial.cases = cases_of(job, host);
        trial.job = std::move(job);
      } catch (const std::exception& error) {
        const std::string name = take_name(std::filesystem::path(file).stem(), names_on_host[host]);
        trial.cases = {new_case(name, host, "", "")};
        trial.fail(Verdict::refused, error.what());
      }
    }
  }
  return trials;
}

}  // namespace gpubatch::check
