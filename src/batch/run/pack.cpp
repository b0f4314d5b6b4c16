#include "batch/run/pack.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "batch/run/halt.hpp"
#include "batch/run/restart.hpp"
#include "batch/run/run.hpp"
#include "batch/script/launch_plan.hpp"

namespace gpubatch::batch {

std::string pack_list_text(const Job& job, size_t pack, const std::filesystem::path& gpubatch,
                           const Values& shared) {
  const std::vector<size_t>& points = job.layout.packs.at(pack);
  Values links;
  for (const std::string& name : job.snapshot.names()) links[name] = "../" + name;
  if (!job.setup.empty()) links.emplace(pack_link, fmt::format("../{}{}", pack_prefix, pack));
  std::string text =
      Json{{"format", run_format}, {"size", points.size()}, {"links", links}}.dump() + '\n';
  for (const size_t point : points) {
    Task task = task_of(job, job.points[point], gpubatch);
    for (const auto& [name, value] : job.points[point].env) {
      if (!shared.contains(name) || contains(value, run_folder_sign)) task.env[name] = value;
    }
    text += line_of(fmt::format("{}{}", point_prefix, point), task) + '\n';
  }
  return text;
}

PackList::PackList(const std::filesystem::path& folder)
    : folder_(folder), file_(folder / points_file) {
  if (!file_) {
    throw InputError(fmt::format("cannot read {}, which only gpubatch submit writes",
                                 (folder / points_file).string()));
  }
  const Json heading = Json::parse(line(0));
  size = heading.at("size");
  heading.at("links").get_to(links);
}

PackedPoint PackList::read(size_t position) {
  auto [name, task] = task_in_line(line(position + 1));
  return {folder_.parent_path() / name, std::move(task)};
}

std::string PackList::line(size_t number) {
  std::string text;
  for (; lines_read_ <= number; ++lines_read_) {
    if (!std::getline(file_, text)) throw Error((folder_ / points_file).string() + " ends early");
  }
  return text;
}

bool is_unfinished(const std::filesystem::path& folder) {
  if (stop_is_requested(folder)) return false;
  const auto verdict = read_verdict(folder);
  return !verdict || verdict->status == "stopped";
}

PackCounts count_points(const std::filesystem::path& pack_folder) {
  PackList list(pack_folder);
  refresh_folder(pack_folder.parent_path());
  PackCounts counts{list.size};
  for (size_t position = 0; position < list.size; ++position) {
    const auto folder = list.read(position).folder;
    if (is_unfinished(folder)) {
      ++counts.unfinished;
    } else if (const auto verdict = read_verdict(folder);
               verdict && verdict->status == "complete") {
      ++counts.complete;
    }
  }
  return counts;
}

PackStatus::PackStatus(const SubmittedRun& run, size_t point, PointStatus job)
    : run_(run), job_(std::move(job)) {
  if (!job_.has_ended()) return;
  refresh_folder(run.folder);
  const Json record = read_record(run.job_folder_of(point));
  const Json::json_pointer unfinished("/result/unfinished");
  has_run_all_ = record.contains(unfinished) && record[unfinished] == 0;
}

PointStatus PackStatus::of(size_t point) const {
  const auto folder = run_.folder_of(point);
  auto verdict = read_verdict(folder);
  if (!verdict && has_run_all_) {
    refresh_folder(folder);
    verdict = read_verdict(folder);
  }
  const size_t retries = run_.retries > 0 ? Chain::load(folder).retries : 0;
  PointStatus status;
  if (verdict && verdict->status == "complete") {
    status = with(State::complete, 0, "");
  } else if (run_.points[point].cancelled) {
    status = with(State::cancelled, {}, "");
  } else if (!verdict) {
    status = without_record(point);
  } else if (verdict->status == "stopped") {
    const bool goes_on = !job_.has_ended() && run_.max_restarts > 0 && !stop_is_requested(folder);
    status = goes_on
                 ? with(State::queued, {}, "")
                 : with(State::stopped, stopped_status, "the work is saved; see gpubatch resume");
  } else if (retries < run_.retries && !verdict->is_worth_a_retry()) {
    status =
        with(State::failed, verdict->exit_status, verdict->error + "; bad usage is not retried");
  } else if (retries < run_.retries && job_.state == State::running && !stop_is_requested(folder)) {
    status = with(State::running, {}, "");
  } else {
    status = with(State::failed, verdict->exit_status, verdict->error);
  }
  status.retries = retries;
  if (verdict) status.warnings = verdict->warnings;
  return status;
}

PointStatus PackStatus::with(State state, std::optional<int> exit_status,
                             std::string reason) const {
  return {state, job_.active, exit_status, std::move(reason), job_.job, job_.phase, job_.restarts};
}

PointStatus PackStatus::without_record(size_t point) const {
  const auto folder = run_.folder_of(point);
  const bool has_folder = access(folder.c_str(), F_OK) == 0;
  const bool has_started = has_folder && run_.has_written(point, folder / log_file);
  if (job_.state == State::running && has_started) return with(State::running, {}, "");
  const auto stopped = [&](const std::string& why) {
    return with(State::stopped, stopped_status,
                (has_started ? "cut short" : "not started") + why + "; see gpubatch resume");
  };
  if (has_folder && stop_request_in(folder) != StopRequest::none) return stopped("");
  if (!job_.has_ended())
    return with(State::queued, {}, job_.state == State::queued ? job_.reason : "");
  if (job_.state == State::stopped) return stopped("");
  if (has_run_all_) {
    PointStatus lost = with(State::lost, {}, "its job has run it, but it has no record");
    lost.record_may_follow = run_.has_queue();
    return lost;
  }
  const bool was_killed =
      job_.phase == QueueEntry::Phase::killed || job_.exit_status == 128 + SIGTERM;
  if (job_.state == State::failed && was_killed && !has_started)
    return stopped(" before its job was ended");
  return job_;
}

}  // namespace gpubatch::batch
