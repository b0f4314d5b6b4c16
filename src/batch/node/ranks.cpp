#include "batch/node/ranks.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "batch/process.hpp"
#include "batch/run/run.hpp"
#include "core/environment.hpp"
#include "core/file.hpp"
#include "core/launcher.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

// Beside these, each rank that has ended has a note STATUS.HOST.PID, with its peak memory.
constexpr std::string_view all_stopped_note = "stopped";
constexpr std::string_view warning_note = "warned";

/// Slurm by default signals only this process, and mpirun its whole group. Nothing tells which has
/// happened, so the program may get a signal twice.
Exit wait_for_rank(HeldSignals& signals, const Child& rank, const Assignment& job) {
  bool was_warned = false;
  std::optional<Exit> exit;
  while (!(exit = rank.reap())) {
    rank.pass_on(signals.take(1));
    if (was_warned || !ranks_are_warned(job)) continue;
    rank.pass_on(SIGUSR1);
    was_warned = true;
  }
  while (signals.take(0) > 0) continue;
  return *exit;
}

/// As the launcher says, since a site's own may start fewer than the job has.
size_t launched_ranks(size_t asked) {
  const auto said =
      first_in_environment({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"});
  if (said) return parse_count(*said);
  return launched_by_mpi() ? asked : 1;
}

size_t count_ended(const std::filesystem::path& notes) {
  const auto is_an_end = [](auto& note) {
    return is_digit(note.path().filename().string().front());
  };
  return static_cast<size_t>(
      std::count_if(std::filesystem::directory_iterator(notes), {}, is_an_end));
}

}  // namespace

int run_rank(const Assignment& job, const Words& extra) {
  bind_gpus(job.plan);
  if (job.plan.at_once > 0) return run_points(job);
  Words command = join_rendezvous(job, job.task.command);
  append(command, extra);
  enter_folder(job.task.workdir);
  if (job.plan.kind != "command") exec_program(command);

  HeldSignals signals;
  const auto [status, peak_bytes] =
      wait_for_rank(signals, Child(signals, [&] { return command; }), job);
  if (signals.was_told_to_end()) return status;
  const size_t ranks = job.plan.processes();
  try {
    const auto notes = job.folder / notes_folder;
    File::open_for_update(notes / fmt::format("{}.{}.{}", status, host_name(), getpid()))
        .write_text(0, std::to_string(peak_bytes));
    if (status != stopped_status) return status;
    while (ranks > 1 && count_ended(notes) < launched_ranks(ranks)) {
      signals.take(0.25);
      if (signals.was_told_to_end()) return 128 + SIGTERM;
    }
    File::open_for_update(notes / all_stopped_note);
  } catch (const std::exception& error) {
    print_message(fmt::format("gpubatch: cannot note how a rank ended: {}\n", error.what()));
  }
  return status;
}

void clear_notes_of_ranks(const std::filesystem::path& folder) {
  std::filesystem::remove_all(folder / notes_folder);
  std::filesystem::create_directory(folder / notes_folder);
}

void warn_ranks(const std::filesystem::path& folder) {
  File::open_for_update(folder / notes_folder / warning_note);
}

bool ranks_are_warned(const Assignment& job) {
  if (!job.plan.uses_apptainer) return false;
  refresh_folder(job.folder / notes_folder);
  return stamp_of(job.folder / notes_folder / warning_note).has_value();
}

Exit take_end_of_ranks(const std::filesystem::path& folder, int launchers_status) {
  refresh_folder(folder);
  const auto notes = folder / notes_folder;
  std::map<std::filesystem::file_time_type, int> failures;
  Exit end{launchers_status};
  std::error_code absent;
  for (const auto& note : std::filesystem::directory_iterator(notes, absent)) {
    const std::string name = before(note.path().filename().string(), ".");
    if (name == all_stopped_note) end.status = stopped_status;
    if (name.empty() || !is_digit(name.front())) continue;
    if (size_t bytes = 0; std::ifstream(note.path()) >> bytes)
      end.peak_bytes = std::max(end.peak_bytes, bytes);
    const int its_status = narrow<int>(parse_count(name));
    if (its_status != 0 && its_status != stopped_status) {
      failures.emplace(note.last_write_time(absent), its_status);
    }
  }
  std::filesystem::remove_all(notes, absent);
  if (!failures.empty()) end.status = failures.begin()->second;
  return end;
}

}  // namespace gpubatch::batch
