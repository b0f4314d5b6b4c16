#include "batch/run/job_end.hpp"

#include <fmt/chrono.h>

#include <csignal>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>

#include "batch/run/run.hpp"
#include "core/atomic_file.hpp"
#include "core/environment.hpp"
#include "core/local_time.hpp"
#include "core/version.hpp"

namespace gpubatch::batch {
namespace {

/// A workload that USR1 killed had not begun, so whatever was saved before still stands.
bool has_stopped(const JobEnd& end) {
  return !end.early && end.exit_status == (end.kind == "command" ? stopped_status : 128 + SIGUSR1);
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
    default: return "";
  }
}

/// Empty if the job succeeded or stopped.
std::string failure_of(const JobEnd& end) {
  if (has_stopped(end)) return "";
  constexpr int terminated = 128 + 15;
  if (end.early && end.exit_status == terminated)
    return "ended by SIGTERM, as at walltime or cancel";
  if (end.early) {
    return fmt::format("setup ended the job with status {}; see the log", end.exit_status);
  }
  if (end.kind != "command") {
    return fmt::format("{} left no record, and the launcher exited with status {}{}; see the log",
                       end.kind, end.exit_status, signal_behind(end.exit_status));
  }
  if (end.exit_status == 0) return "";
  return fmt::format("the command exited with status {}{}", end.exit_status,
                     signal_behind(end.exit_status));
}

Json record_of(const JobEnd& end) {
  std::string error = failure_of(end);
  Json result = Json::object();
  if (const auto stamp = stamp_of(end.folder / result_file); stamp && end.kind == "command") {
    try {
      result = Json::parse(std::ifstream(end.folder / result_file));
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
  if (!error.empty()) {
    record["error"] = error;
  } else if (has_stopped(end)) {
    record.update({{"status", "stopped"}, {"exit_status", stopped_status}});
  }
  return record;
}

}  // namespace

int end_job(const JobEnd& end) {
  auto verdict = end.kind == "command" ? std::nullopt : read_verdict(end.folder);
  if (!verdict) {
    const Json record = record_of(end);
    write_file_atomically(end.folder / record_file, to_text(record));
    verdict = Verdict{record["status"], record["exit_status"], record.value("error", "")};
  }
  print_result(fmt::format("end:   {:%F %T %Z}, {}{}\n", local_now(), verdict->status,
                           verdict->error.empty() ? "" : ": " + verdict->error));
  return verdict->exit_status;
}

}  // namespace gpubatch::batch
