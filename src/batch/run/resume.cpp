#include "batch/run/submit.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <list>
#include <nlohmann/json.hpp>

#include "batch/run/status.hpp"
#include "batch/script/script.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {
namespace {

/// Keeps a second `resume` out, on file systems that have locks.
File lock_run(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) throw Error(fmt::format("cannot open {}: {}", folder.string(), errno_text()));
  File lock(descriptor, folder);
  if (try_lock_folder(lock) == LockResult::held_by_another) {
    throw InputError(folder.string() + " is being resumed already");
  }
  return lock;
}

void require_same_points(const SubmittedRun& run, const Job& job) {
  const auto same = [](const SubmittedRun::Point& old, const Point& now) {
    return old.label == now.label();
  };
  if (run.is_sweep != job.is_sweep || !std::equal(run.points.begin(), run.points.end(),
                                                  job.points.begin(), job.points.end(), same)) {
    throw InputError("resume cannot change a sweep's points or their order; submit a new run");
  }
}

/// None once a point has left a record, which shows that they had all completed. They may have
/// been cleared away since.
Words runs_to_wait_for(const SubmittedRun& run) {
  for (size_t i = 0; i < run.points.size(); ++i) {
    if (read_verdict(run.folder_of(i))) return {};
  }
  return run.after;
}

/// One run on its way back to the scheduler.
class Resumption {
 public:
  Resumption(SubmittedRun& run, Job& job) : lock_(lock_run(run.folder)), run_(run), job_(job) {
    run_ = SubmittedRun::load(run_.folder);
  }

  void look(StatusQuery& query) { status_ = query.status_of(run_); }

  [[nodiscard]] bool is_complete() const { return status_.deciding().state == State::complete; }
  [[nodiscard]] bool is_active() const { return status_.active(); }
  [[nodiscard]] bool has_points() const { return !points_.empty(); }
  [[nodiscard]] const Job& job() const { return job_; }

  /// Chooses the points that are not complete, or all of them.
  void choose_points(bool all) {
    if (is_active()) refuse_as_active(run_.folder, "");
    for (size_t i = 0; i < run_.points.size(); ++i) {
      if (all || status_.points[i].state != State::complete) points_.push_back(i);
    }
  }

  void choose_point(size_t point) {
    const PointStatus& its = status_.points[point];
    if (its.state == State::complete) return;
    if (its.active)
      refuse_as_active(its.has_ended() ? run_.job_folder_of(point) : run_.folder_of(point),
                       its.has_ended() ? "the job in " : "");
    points_ = {point};
  }

  /// `waits` if earlier steps are still to complete.
  void prepare(const std::filesystem::path& gpubatch, bool waits, Draft& draft) {
    require_same_points(run_, job_);
    if (run_.scheduler != scheduler_of(job_.site.dialect)) forget_jobs();
    job_.layout = lay_out(job_, points_, run_.packs);
    check_acceptable({&job_, 1});
    after_ = runs_to_wait_for(run_);
    if (!job_.file.after.empty()) after_ = waits ? Words{} : earlier_runs(job_, run_.folder);
    const bool files_may_follow = !dependencies(job_, after_).runs.empty() || waits;
    const auto folder = std::filesystem::canonical(run_.folder);
    render_scripts(job_, {gpubatch, folder, true, {}});  // for what it refuses
    run_.warnings = batch::prepare(job_, folder, files_may_follow, draft);
    for (const size_t point : points_) {
      for (const std::string_view name : {record_file, chain_file, ending_file, stop_file}) {
        draft.remove(run_.folder_of(point) / name);
      }
    }
    if (waits) steps_ = earlier_runs(job_, run_.folder);
  }

  void hand_over(const std::filesystem::path& gpubatch, Draft& draft) {
    ++run_.resumes;
    batch::hand_over(job_, gpubatch, dependencies(job_, after_, steps_), draft, run_);
  }

 private:
  [[noreturn]] static void refuse_as_active(const std::filesystem::path& folder,
                                            const std::string& prefix) {
    throw InputError(fmt::format("{}{} has not ended; wait for it, or cancel it first", prefix,
                                 folder.string()));
  }

  /// Drops the job ids, since to another scheduler they would mean other jobs.
  void forget_jobs() {
    for (size_t i = 0; i < run_.points.size(); ++i) {
      if (status_.points[i].state != State::complete && !std::ranges::binary_search(points_, i)) {
        throw InputError(
            "a run has one scheduler, so it can move only with all its unfinished points");
      }
      run_.points[i] = {"", run_.points[i].label};
    }
    run_.may_change_jobs = false;
  }

  File lock_;
  SubmittedRun& run_;
  Job& job_;
  RunStatus status_;
  std::vector<size_t> points_;
  Words after_;
  Words steps_;
};

/// Leaves a step alone while it goes on, unless it would read what is about to be made again.
void choose_steps(std::list<Resumption>& steps) {
  Words redone;
  for (Resumption& step : steps) {
    const bool is_stale = std::ranges::any_of(
        step.job().file.after, [&](const std::string& name) { return is_among(name, redone); });
    if (!is_stale && (step.is_complete() || step.is_active())) continue;
    step.choose_points(is_stale);
    redone.push_back(step.job().file.step);
  }
  // With nothing to submit, the first that goes on says so.
  for (Resumption& step : steps) {
    if (redone.empty() && !step.is_complete()) step.choose_points(false);
  }
}

}  // namespace

Job job_of(const SubmittedRun& run, const Words& changes, const std::string& site) {
  const auto path = run.folder / resolved_job_file;
  std::optional<Job> job;
  read_run_json(path, [&](const Json& json) {
    const Json& source = json.at("source");
    Words all_changes = source.at("changes");
    append(all_changes, changes);
    std::vector<JobFile> files =
        parse_job_file(source.at("text"), json.at("file").get<std::string>(), all_changes);
    const auto file = std::ranges::find(files, source.value("step", ""), &JobFile::step);
    if (file == files.end()) throw InputError(path.string() + " is damaged: it lacks its own step");
    file->matches = source.value("matches", Matches{});
    job.emplace(std::move(*file),
                load_site(site.empty() ? source.at("site").get<std::string>() : site));
  });
  return std::move(job).value();
}

bool resume(std::span<SubmittedRun> runs, std::span<Job> jobs, std::optional<size_t> point,
            const std::filesystem::path& gpubatch) {
  std::list<Resumption> steps;
  for (size_t i = 0; i < runs.size(); ++i) steps.emplace_back(runs[i], jobs[i]);
  StatusQuery query(runs);
  for (Resumption& step : steps) step.look(query);
  if (point) {
    steps.front().choose_point(*point);
  } else {
    choose_steps(steps);
  }
  Draft draft;
  Words unfinished;
  for (Resumption& step : steps) {
    const bool waits = std::ranges::any_of(
        step.job().file.after, [&](const std::string& name) { return is_among(name, unfinished); });
    if (step.has_points()) step.prepare(gpubatch, waits, draft);
    if (step.has_points() || !step.is_complete()) unfinished.push_back(step.job().file.step);
  }
  for (Resumption& step : steps) {
    if (step.has_points()) step.hand_over(gpubatch, draft);
  }
  return std::ranges::any_of(steps, &Resumption::has_points);
}

}  // namespace gpubatch::batch
