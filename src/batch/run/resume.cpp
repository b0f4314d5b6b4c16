#include "batch/run/resume.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "batch/run/dependencies.hpp"
#include "batch/run/draft.hpp"
#include "batch/run/preflight.hpp"
#include "batch/run/status.hpp"
#include "batch/run/submit.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/script/script.hpp"
#include "core/file.hpp"
#include "core/file_lock.hpp"

namespace gpubatch::batch {
namespace {

/// Keeps a second `resume` out, on file systems that have locks.
File lock_run(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) throw Error(fmt::format("cannot open {}: {}", folder.string(), errno_text()));
  File lock(descriptor, folder);
  if (try_lock(lock) == Lock::held_by_another) {
    throw InputError(folder.string() + " is being resumed already");
  }
  return lock;
}

void require_same_points(const Run& run, const Job& job) {
  const auto same = [](const Run::Point& old, const Point& now) {
    return old.label == now.label();
  };
  if (run.is_sweep != job.is_sweep || !std::equal(run.points.begin(), run.points.end(),
                                                  job.points.begin(), job.points.end(), same)) {
    throw InputError("resume cannot change a sweep's points or their order; submit a new run");
  }
}

/// PBS takes no list of indices, so each stretch of unfinished points is an array of its own.
std::vector<Part> unfinished_parts(const Job& job, const RunStatus& status) {
  std::vector<Part> parts;
  for (const Part& whole : job.parts) {
    for (size_t i = whole.first; i <= whole.last(); ++i) {
      if (status.points[i].state == State::complete) continue;
      if (i == whole.first || parts.empty() || parts.back().last() + 1 != i) {
        parts.push_back({i, 0});
      }
      ++parts.back().count;
    }
  }
  return parts;
}

/// None once a point has left a record, which shows that they had all completed. They may have
/// been cleared away since.
Words runs_to_wait_for(const Run& run) {
  for (size_t i = 0; i < run.points.size(); ++i) {
    if (read_verdict(run.folder_of(i))) return {};
  }
  return run.after;
}

}  // namespace

Job job_of(const Run& run, const Words& changes, const std::string& site) {
  const auto path = run.folder / resolved_job_file;
  try {
    const Json json = read_run_json(path);
    const Json& source = json.at("source");
    Words all_changes = source.at("changes");
    append(all_changes, changes);
    return {parse_job_file(source.at("text"), json.at("file").get<std::string>(), all_changes),
            load_site(site.empty() ? source.at("site").get<std::string>() : site)};
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{} is damaged: {}", path.string(), error.what()));
  }
}

bool resume(Run& run, Job job, const std::filesystem::path& gpubatch) {
  const File lock = lock_run(run.folder);
  run = Run::load(run.folder);
  const RunStatus status = status_of(run);
  if (status.deciding().state == State::complete) return false;
  if (status.active()) {
    throw InputError(
        fmt::format("{} has not ended; wait for it, or cancel it first", run.folder.string()));
  }
  require_same_points(run, job);
  job.parts = unfinished_parts(job, status);
  job.check_acceptable();
  const Dependencies after = dependencies(job, runs_to_wait_for(run));

  const auto folder = std::filesystem::canonical(run.folder);
  const Words scripts = render_scripts(job, {gpubatch, folder, true, after, true});
  const bool moves = run.scheduler != scheduler_of(job.site.dialect);
  Draft draft;
  for (size_t i = 0; i < run.points.size(); ++i) {
    if (status.points[i].state == State::complete) {
      // To another scheduler, its id would mean some other job.
      if (moves) run.points[i] = {"", run.points[i].label};
      continue;
    }
    preflight(job, job.points[i], run.folder_of(i),
              !after.runs.empty() || !job.file.root["setup"].items().empty());
    for (const std::string_view name : {record_file, chain_file, ending_file, stop_file}) {
      draft.remove(run.folder_of(i) / name);
    }
  }
  hand_over(job, scripts, fmt::format("resume-{}", ++run.resumes), after, draft, run);
  return true;
}

}  // namespace gpubatch::batch
