#include "batch/run/ending.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "batch/run/restart.hpp"
#include "core/atomic_file.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

std::string cause_in_line(std::string_view line) {
  constexpr std::string_view pbs = "=>> PBS: job killed: ";
  if (const size_t at = line.find(pbs); at != std::string_view::npos) {
    return "job killed: " + std::string(trim(line.substr(at + pbs.size())));
  }
  if (contains(line, "*** JOB ") || contains(line, "*** STEP ")) {
    if (contains(line, "DUE TO TIME LIMIT")) return "TIMEOUT";
    if (contains(line, "DUE TO PREEMPTION")) return "PREEMPTED";
    if (contains(line, "DUE TO NODE FAILURE")) return "NODE_FAIL";
  }
  const bool ran_out = contains(line, "oom-kill event") || contains(line, "oom_kill event") ||
                       contains(line, "exceeded memory limit");
  return ran_out && contains(line, "error: ") ? "OUT_OF_MEMORY" : "";
}

}  // namespace

std::string cause_in_log(const std::filesystem::path& log) {
  constexpr size_t tail_bytes = size_t{256} * 1024;
  const auto stamp = stamp_of(log);
  if (!stamp) return "";
  const std::string tail =
      File::open(log).read_text(stamp->bytes - std::min(stamp->bytes, tail_bytes), tail_bytes);
  std::string cause;
  for (const std::string_view line : split(tail, '\n')) {
    if (line.starts_with("start: ")) cause.clear();
    if (cause.empty()) cause = cause_in_line(line);
  }
  return cause;
}

std::string cause_in_logs(const SubmittedRun& run, size_t point) {
  const auto log = run.job_folder_of(point) / log_file;
  const std::string cause = run.has_written(point, log) ? cause_in_log(log) : "";
  return cause.empty() ? cause_in_log(scheduler_log(run, point)) : cause;
}

std::filesystem::path scheduler_log(const SubmittedRun& run, size_t point) {
  const auto folder = run.job_folder_of(point);
  const std::string name = scheduler_log_of_try(Chain::load(folder).retries);
  // Torque can put an array's index only at the end of a log's name.
  for (auto log : {folder / name, run.folder / fmt::format("{}-{}", name, run.index_of(point))}) {
    if (run.has_written(point, log)) return log;
  }
  return {};
}

QueueEntry kept_ending(const std::filesystem::path& folder, const std::string& job_id) try {
  if (!stamp_of(folder / ending_file)) return {};
  const Json json = Json::parse(std::ifstream(folder / ending_file));
  if (json.at("job_id") != job_id) return {};
  QueueEntry kept{json.at("cancelled") ? QueueEntry::Phase::cancelled : QueueEntry::Phase::killed,
                  json.at("reason"),
                  {}};
  if (json.contains("exit_status")) kept.exit_status = json["exit_status"].get<int>();
  return kept;
} catch (const Json::exception&) {
  return {};
}

void keep_ending(const std::filesystem::path& folder, const std::string& job_id,
                 const QueueEntry& seen) {
  const QueueEntry kept = kept_ending(folder, job_id);
  const bool cancelled = seen.phase == QueueEntry::Phase::cancelled;
  if (!cancelled && seen.phase != QueueEntry::Phase::killed) {
    std::error_code read_only;
    if (kept != QueueEntry{}) std::filesystem::remove(folder / ending_file, read_only);
    return;
  }
  if (kept == seen || access(folder.c_str(), W_OK) != 0) return;
  Json json{{"format", run_format},
            {"job_id", job_id},
            {"cancelled", cancelled},
            {"reason", seen.reason}};
  if (seen.exit_status) json["exit_status"] = *seen.exit_status;
  try {
    write_file_atomically(folder / ending_file, to_text(json));
  } catch (const Error& error) {
    print_message(fmt::format("warning: {}\n", error.what()));
  }
}

}  // namespace gpubatch::batch
