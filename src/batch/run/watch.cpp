#include "batch/run/watch.hpp"

#include <fmt/format.h>

#include <set>
#include <thread>

namespace gpubatch::batch {

bool Watch::query_is_due() {
  const auto has_record = [](const std::filesystem::path& folder) {
    refresh_folder(folder);
    return stamp_of(folder / record_file).has_value();
  };
  bool all_have_records = !point_ || has_record(run_.folder_of(*point_));
  for (size_t i = run_.points.size(); !point_ && all_have_records && i-- > 0;) {
    const bool shares_a_job =
        i > 0 && run_.points[i].pack && run_.points[i].pack == run_.points[i - 1].pack;
    all_have_records = shares_a_job || has_record(run_.job_folder_of(i));
  }
  const Progress progress{run_stamp_, all_have_records};
  const double now = waited_.seconds();
  if (std::exchange(progress_, progress) != progress) progress_at_ = query_at_ = now;
  if (now < query_at_) return false;
  query_at_ = now + std::clamp((now - progress_at_) / 2, 0.5, 60.0);
  return true;
}

bool Watch::is_over(const RunStatus& status) {
  // NFS may deny for 60 s that a file exists.
  constexpr double patience_seconds = 70;
  const PointStatus whole = status.deciding();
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
  const Stopwatch effort;
  if (const auto stamp = stamp_of(folder_ / run_file); !stamp || stamp != run_stamp_) {
    run_ = SubmittedRun::load(folder_);
    run_stamp_ = stamp;
  }
  const bool is_local = !run_.has_queue();
  pause_ = std::clamp(waited_.seconds() / 20, is_local ? 0.05 : 0.25, 30.0);
  if (!is_local && !query_is_due()) return std::nullopt;
  try {
    RunStatus status = StatusQuery({}, StatusQuery::Reach::complete_jobs).status_of(run_);
    failed_queries_ = 0;
    // A large run must not keep a login node busy.
    pause_ = std::max(pause_, 2 * effort.seconds());
    if (!point_) return is_over(status) ? std::optional(std::move(status)) : std::nullopt;
    PointStatus one = status.points.at(*point_);
    one.active = one.active && !(run_.points[*point_].pack && one.has_ended());
    if (is_over({{one}, ""})) return status;
  } catch (const Error& error) {
    if (++failed_queries_ > most_failed_queries) throw;
    if (failed_queries_ == 1)
      print_message(fmt::format("gpubatch: {}; trying again\n", error.what()));
    pause_ = std::max<double>(pause_, failed_queries_);
    query_at_ = 0;
  }
  return std::nullopt;
}

RunStatus wait_for(const std::filesystem::path& folder, std::optional<size_t> point) {
  Watch watch(folder, point);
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
