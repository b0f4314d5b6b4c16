#include "batch/run/watch.hpp"

#include <fmt/format.h>

#include <set>
#include <thread>

namespace gpubatch::batch {

bool Watch::query_is_due(const Run& run) {
  size_t recorded = 0;
  for (; recorded < run.points.size(); ++recorded) {
    refresh_folder(run.folder_of(recorded));
    if (!stamp_of(run.folder_of(recorded) / record_file)) break;
  }
  const Progress progress{stamp_of(folder_ / run_file), recorded == run.points.size()};
  const double now = waited_.seconds();
  if (std::exchange(progress_, progress) != progress) progress_at_ = query_at_ = now;
  if (now < query_at_) return false;
  query_at_ = now + std::clamp((now - progress_at_) / 2, 0.5, 60.0);
  return true;
}

bool Watch::is_over(const RunStatus& status) {
  // NFS may deny for 60 s that a file exists.
  constexpr double patience_seconds = 70;
  const PointStatus& whole = status.deciding();
  delay_ =
      whole.state == State::queued && !whole.reason.empty() ? "is queued: " + whole.reason : "";
  if (status.active()) {
    gone_at_.reset();
    return false;
  }
  if (std::ranges::none_of(status.points, &PointStatus::record_may_follow)) return true;
  delay_ = "has ended; waiting for its record to show";
  const double deadline =
      (gone_at_ = gone_at_.value_or(waited_.seconds())).value() + patience_seconds;
  query_at_ = std::min(query_at_, deadline);
  return waited_.seconds() >= deadline;
}

std::optional<RunStatus> Watch::look() {
  constexpr int most_failed_queries = 20;
  const Run run = Run::load(folder_);
  const bool is_local = run.scheduler == "local";
  pause_ = std::clamp(waited_.seconds() / 20, is_local ? 0.05 : 0.25, 30.0);
  if (!is_local && !query_is_due(run)) return std::nullopt;
  try {
    RunStatus status = status_of(run);
    failed_queries_ = 0;
    if (is_over(status)) return status;
  } catch (const Error& error) {
    if (++failed_queries_ > most_failed_queries) throw;
    if (failed_queries_ == 1)
      print_message(fmt::format("gpubatch: {}; trying again\n", error.what()));
    pause_ = std::max<double>(pause_, failed_queries_);
    query_at_ = 0;
  }
  return std::nullopt;
}

RunStatus wait_for(const std::filesystem::path& folder) {
  Watch watch(folder);
  std::set<std::string> said{""};
  while (true) {
    if (auto status = watch.look()) return std::move(*status);
    if (said.insert(watch.delay()).second) {
      print_message(fmt::format("{} {}\n", folder.string(), watch.delay()));
    }
    std::this_thread::sleep_for(std::chrono::duration<double>(watch.pause()));
  }
}

}  // namespace gpubatch::batch
