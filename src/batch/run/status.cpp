#include "batch/run/status.hpp"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "batch/run/chain.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "core/error.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {
namespace {

using Phase = Sighting::Phase;

PointStatus judge(const Sighting& seen, const std::optional<Verdict>& verdict, bool cancelled) {
  const bool active = seen.phase == Phase::queued || seen.phase == Phase::running;
  if (verdict && verdict->status == "complete") return {State::complete, active, 0, ""};
  if (cancelled || seen.phase == Phase::cancelled)
    return {State::cancelled, active, {}, seen.reason};
  // A failed record may be that of an earlier try, if the scheduler has requeued the job.
  if (seen.phase == Phase::queued) return {State::queued, true, {}, seen.reason};
  if (seen.phase == Phase::running) return {State::running, true, {}, ""};
  if (verdict && verdict->status == "stopped") {
    return {State::stopped, false, verdict->exit_status, "the work is saved; see gpubatch resume"};
  }
  if (verdict) {
    const bool scheduler_knows_why = verdict->exit_status > 128 && !seen.reason.empty();
    return {State::failed, false, verdict->exit_status,
            verdict->error + (scheduler_knows_why ? " (" + seen.reason + ")" : "")};
  }
  if (seen.phase == Phase::failed) return {State::failed, false, seen.exit_status, seen.reason};
  return {State::lost, false, {}, "the job is gone, and left no record"};
}

/// One process runs all of a local run, so a point's files must tell how far that has come.
Sighting sight_locally(const Sighting& process, const Run& run, size_t point,
                       const std::optional<Verdict>& verdict) {
  const bool has_started = verdict || stamp_of(run.folder_of(point) / log_file);
  if (process.phase != Phase::running) {
    return has_started ? process : Sighting{Phase::cancelled, "it never started", {}};
  }
  if (!has_started) return {Phase::queued, "", {}};
  const bool is_last = std::none_of(
      run.points.begin() + narrow<std::ptrdiff_t>(point) + 1, run.points.end(),
      [&](const Run::Point& later) { return later.job_id == run.points[point].job_id; });
  const bool may_restart = verdict && verdict->status == "stopped" && run.max_restarts > 0;
  return verdict && !is_last && !may_restart ? Sighting{Phase::ended, "", {}} : process;
}

std::string newest_job(const Run& run, size_t point, const Chain& chain) {
  return chain.job_id.empty() ? run.points[point].job_id : chain.job_id;
}

/// `jobs` holds the scheduler's answers so far, since one serves all the points of an array.
PointStatus status_of_point(const Run& run, size_t point, std::map<std::string, Sightings>& jobs) {
  const auto folder = run.folder_of(point);
  const Chain chain = Chain::load(folder);
  const std::string id = newest_job(run, point, chain);
  // The scheduler is asked first: a job that ends in between has then left its record.
  try {
    if (!id.empty() && !jobs.contains(id))
      jobs.emplace(id, make_scheduler(run.scheduler)->query(id));
  } catch (const Error&) {
    // A finished run can be read where its scheduler is not. One that stopped may be queued again.
    const auto verdict = read_verdict(folder);
    const bool is_final = verdict && (verdict->status != "stopped" || run.max_restarts == 0);
    if (!is_final && !run.points[point].cancelled) throw;
  }
  const auto verdict = read_verdict(folder);
  if (Chain::load(folder) != chain) return status_of_point(run, point, jobs);

  Sighting seen = jobs.contains(id) ? jobs[id].of(point) : Sighting{};
  if (run.scheduler == "local") seen = sight_locally(seen, run, point, verdict);
  if (!chain.abandoned.empty()) seen = {Phase::cancelled, chain.abandoned, {}};
  PointStatus status = judge(seen, verdict, run.points[point].cancelled);
  status.job_id = id;
  status.restarts = chain.restarts;
  return status;
}

}  // namespace

std::string name_of(State state) {
  constexpr std::array names{"running",   "queued",  "failed",  "lost",
                             "cancelled", "stopped", "complete"};
  return names.at(static_cast<size_t>(state));
}

const PointStatus& RunStatus::deciding() const {
  return *std::min_element(points.begin(), points.end(),
                           [](auto& left, auto& right) { return left.state < right.state; });
}

bool RunStatus::active() const {
  return std::any_of(points.begin(), points.end(), [](auto& point) { return point.active; });
}

RunStatus status_of(const Run& run) {
  std::map<std::string, Sightings> jobs;
  RunStatus status;
  for (size_t i = 0; i < run.points.size(); ++i) {
    status.points.push_back(status_of_point(run, i, jobs));
  }
  return status;
}

std::optional<RunStatus> Watch::look() {
  constexpr int most_failed_queries = 20;
  // A shared file system may show the record a little after the job has gone.
  constexpr int looks_for_a_record = 5;
  const Run run = Run::load(folder_);
  pause_ = std::clamp(waited_.seconds() / 20, run.scheduler == "local" ? 0.05 : 0.25, 30.0);
  try {
    RunStatus status = status_of(run);
    failed_queries_ = 0;
    queued_for_ = status.deciding().state == State::queued ? status.deciding().reason : "";
    if (!status.active() &&
        (status.deciding().state != State::lost || ++looks_while_lost_ > looks_for_a_record)) {
      return status;
    }
  } catch (const Error& error) {
    if (++failed_queries_ > most_failed_queries) throw;
    if (failed_queries_ == 1)
      print_message(fmt::format("gpubatch: {}; trying again\n", error.what()));
    pause_ = std::max<double>(pause_, failed_queries_);
  }
  return std::nullopt;
}

RunStatus wait_for(const std::filesystem::path& folder) {
  Watch watch(folder);
  std::set<std::string> said{""};
  while (true) {
    if (auto status = watch.look()) return std::move(*status);
    if (said.insert(watch.queued_for()).second) {
      print_message(fmt::format("{} is queued: {}\n", folder.string(), watch.queued_for()));
    }
    std::this_thread::sleep_for(std::chrono::duration<double>(watch.pause()));
  }
}

bool cancel(Run& run) {
  const RunStatus status = status_of(run);
  const Run before_cancel = run;
  std::set<std::string> ids;
  for (size_t i = 0; i < run.points.size(); ++i) {
    if (!status.points[i].active || status.points[i].state == State::complete) continue;
    ids.insert(status.points[i].job_id);
    run.points[i].cancelled = true;
  }
  if (ids.empty()) return false;
  // Saved first, so that whoever waits for the run does not take its end for a failure.
  run.save();
  try {
    // A job may have submitted its successor meanwhile. Any later one finds the run cancelled.
    for (size_t i = 0; i < run.points.size(); ++i) {
      const std::string id = newest_job(run, i, Chain::load(run.folder_of(i)));
      if (id != status.points[i].job_id) ids.insert(id);
    }
    for (const std::string& id : ids) make_scheduler(run.scheduler)->cancel(id);
  } catch (const Error&) {
    before_cancel.save();
    throw;
  }
  return true;
}

Json to_json(const Run& run, const RunStatus& status) {
  const auto describe = [](const PointStatus& point) {
    return Json{{"job_id", point.job_id},
                {"state", name_of(point.state)},
                {"exit_status", point.exit_status ? Json(*point.exit_status) : Json()},
                {"reason", point.reason},
                {"restarts", point.restarts}};
  };
  Json json{
      {"format", run_format}, {"run", run.folder.string()}, {"name", run.name}, {"site", run.site}};
  json.update(describe(status.deciding()));
  for (size_t i = 0; run.is_sweep && i < run.points.size(); ++i) {
    Json point{{"folder", run.folder_of(i).string()}, {"label", run.points[i].label}};
    point.update(describe(status.points[i]));
    json["points"].push_back(std::move(point));
  }
  return json;
}

}  // namespace gpubatch::batch
