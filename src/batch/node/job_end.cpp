#include "batch/node/job_end.hpp"

#include <fmt/chrono.h>

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>

#include "batch/run/ending.hpp"
#include "batch/run/halt.hpp"
#include "batch/run/pack.hpp"
#include "batch/run/run.hpp"
#include "core/atomic_file.hpp"
#include "core/environment.hpp"
#include "core/expectation.hpp"
#include "core/text.hpp"
#include "core/version.hpp"

namespace gpubatch::batch {
namespace {

/// A workload that USR1 killed had not begun, so whatever was saved before still stands.
bool has_stopped(const JobEnd& end) {
  if (end.early) return false;
  if (end.kind == pack_kind) return end.exit_status == 0 || end.exit_status == 128 + SIGUSR1;
  if (end.kind == "command") return end.exit_status == stopped_status;
  return end.exit_status == 128 + SIGUSR1 ||
         (end.exit_status == stopped_status && stop_is_requested(end.folder));
}

/// Shells and launchers report a death by signal N as the status 128 + N.
std::string_view signal_behind(int status) {
  switch (status - 128) {
    case SIGABRT: return ", as after an abort or a failed assertion";
    case SIGBUS: return ", as after a bus error";
    case SIGFPE: return ", as after an integer division by zero";
    case SIGILL: return ", as after an illegal instruction";
    case SIGKILL: return ", as after a kill for memory or time";
    case SIGSEGV: return ", as after a segmentation fault";
    case SIGUSR1: return ", as after a USR1 that it did not handle";
    default: return "";
  }
}

/// Empty if the job succeeded or stopped.
std::string failure_of(const JobEnd& end) {
  if (has_stopped(end)) return "";
  if (end.early && end.exit_status == terminated_status)
    return "ended by SIGTERM, as at walltime or cancel";
  const std::string status =
      fmt::format("status {}{}", end.exit_status, signal_behind(end.exit_status));
  if (end.early) return fmt::format("setup ended the job with {}; see the log", status);
  if (end.kind == pack_kind)
    return fmt::format("the pack's launcher exited with {}; see its log", status);
  if (end.kind != "command") {
    return fmt::format("{} left no record, and the launcher exited with {}; see the log", end.kind,
                       status);
  }
  return end.exit_status == 0 ? "" : "the command exited with " + status;
}

/// Python writes NaN and Infinity, which JSON lacks. They become what json_number() gives.
std::string with_json_numbers(std::string_view text) {
  constexpr std::array<std::array<std::string_view, 2>, 3> spellings{
      {{"NaN", "null"}, {"Infinity", R"("inf")"}, {"-Infinity", R"("-inf")"}}};
  std::string json;
  for (bool in_string = false; !text.empty();) {
    const auto* number =
        std::ranges::find_if(spellings, [&](auto& pair) { return text.starts_with(pair[0]); });
    if (!in_string && number != spellings.end()) {
      json += (*number)[1];
      text.remove_prefix((*number)[0].size());
      continue;
    }
    if (text.front() == '"') in_string = !in_string;
    const std::string_view taken = text.substr(0, text.front() == '\\' ? 2 : 1);
    json += taken;
    text.remove_prefix(taken.size());
  }
  return json;
}

/// A workload leaves its lock behind, since it holds that to its end.
void remove_spent_checkpoint(const std::filesystem::path& folder) {
  std::error_code not_ours;
  std::filesystem::remove(folder / "gpubatch.lock", not_ours);
  if (std::filesystem::is_directory(std::filesystem::symlink_status(folder, not_ours))) {
    std::filesystem::remove(folder, not_ours);
  }
}

Json record_of(const JobEnd& end) {
  std::string error = failure_of(end);
  if (!error.empty()) error = with_cause(error, cause_in_log(end.folder / log_file));
  Json result = Json::object();
  if (const auto stamp = stamp_of(end.folder / result_file); stamp && end.kind == "command") {
    try {
      result = Json::parse(
          with_json_numbers(File::open(end.folder / result_file).read_text(0, SIZE_MAX)));
    } catch (const Json::exception& bad) {
      if (error.empty()) error = fmt::format("$GPUBATCH_RESULT is not JSON: {}", bad.what());
    }
  }
  const auto job_id = first_in_environment({"SLURM_JOB_ID", "PBS_JOBID"});
  Json record{{"format", 1},
              {"workload", end.kind},
              {"status", error.empty() ? "complete" : "failed"},
              {"exit_status", error.empty() || end.exit_status != 0 ? end.exit_status : 1},
              {"result", std::move(result)},
              {"seconds", {{"total", end.seconds}}},
              {"host", host_name()},
              {"job_id", job_id ? Json(*job_id) : Json()},
              {"versions", {{"gpubatch", version}}}};
  if (end.peak_bytes > 0) record["peak_host_bytes"] = end.peak_bytes;
  if (!error.empty()) {
    record["error"] = error;
  } else if (has_stopped(end)) {
    record.update({{"status", "stopped"}, {"exit_status", stopped_status}});
  }
  return record;
}

/// How its job ended matters only if points are left.
Json record_of_pack(const JobEnd& end) {
  const PackCounts counts = count_points(end.folder);
  Json record = record_of(end);
  record["result"] = {
      {"points", counts.points}, {"complete", counts.complete}, {"unfinished", counts.unfinished}};
  if (counts.unfinished > 0) return record;
  record.erase("error");
  record.update({{"status", "complete"}, {"exit_status", 0}});
  if (const size_t others = counts.points - counts.complete; others > 0) {
    record.update({{"status", "failed"},
                   {"exit_status", 1},
                   {"error", counted(others, "point") + " did not complete"}});
  }
  return record;
}

}  // namespace

Verdict record_end(const JobEnd& end, const std::string& expect) {
  const bool is_workload = end.kind != "command" && end.kind != pack_kind;
  const bool is_terminated = end.early && end.exit_status == terminated_status;
  auto verdict = is_workload ? read_verdict(end.folder) : std::nullopt;
  if (!verdict || is_terminated) {
    Json record = read_record(end.folder, verdict ? record_file : unjudged_file);
    if (record.is_null()) record = end.kind == pack_kind ? record_of_pack(end) : record_of(end);
    if (!expect.empty() && end.kind != pack_kind) hold_to(Json::parse(expect), record);
    // Without job history, only this tells a job that was deleted from one that failed.
    if (is_terminated && record["status"] == "failed") record["terminated"] = true;
    write_file_atomically(end.folder / record_file, to_text(record));
    if (!expect.empty()) std::filesystem::remove(end.folder / unjudged_file);
    verdict = verdict_of(record);
  }
  if (verdict->status == "complete" && is_workload) {
    remove_spent_checkpoint(end.folder / checkpoint_folder);
  }
  return *verdict;
}

std::string end_line(const Verdict& verdict) {
  return fmt::format("end:   {:%F %T %Z}, {}{}\n", local_now(), verdict.status,
                     verdict.error.empty() ? "" : ": " + verdict.error);
}

}  // namespace gpubatch::batch
