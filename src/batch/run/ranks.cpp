#include "batch/run/ranks.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "batch/process.hpp"
#include "batch/run/child.hpp"
#include "batch/run/run.hpp"
#include "core/environment.hpp"
#include "core/file.hpp"
#include "core/launcher.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

/// Holds a file STATUS.HOST.PID for each rank that has ended, with its peak memory.
constexpr std::string_view notes_folder = ".gpubatch-ranks";
constexpr std::string_view all_stopped_note = "stopped";

Exit wait_for_rank(HeldSignals& signals, const Child& rank, bool has_launcher) {
  // Open MPI, MPICH and srun signal all of a rank's processes, and once is enough.
  const bool passes_on =
      !has_launcher ||
      !first_in_environment({"OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID", "SLURM_STEP_ID"});
  std::optional<Exit> exit;
  while (!(exit = rank.reap())) {
    const int signal = signals.take(1);
    if (passes_on && signal > 0 && signal != SIGCHLD)
      checked(kill(rank.pid(), signal), "signal a rank");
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

size_t count_notes(const std::filesystem::path& notes) {
  return static_cast<size_t>(std::distance(std::filesystem::directory_iterator(notes), {}));
}

}  // namespace

int run_rank(const std::filesystem::path& folder, std::optional<size_t> ranks,
             const Words& command) {
  HeldSignals signals;
  const auto [status, peak_bytes] =
      wait_for_rank(signals, Child(signals, command), ranks.has_value());
  if (signals.was_told_to_end()) return status;
  try {
    const auto notes = folder / notes_folder;
    std::filesystem::create_directory(notes);
    File::open_for_update(notes / fmt::format("{}.{}.{}", status, host_name(), getpid()))
        .write_text(0, std::to_string(peak_bytes));
    if (status != stopped_status) return status;
    while (ranks > 1 && count_notes(notes) < launched_ranks(*ranks)) {
      signals.take(0.25);
      if (signals.was_told_to_end()) return 128 + SIGTERM;
    }
    File::open_for_update(notes / all_stopped_note);
  } catch (const std::exception& error) {
    print_message(fmt::format("gpubatch: cannot note how a rank ended: {}\n", error.what()));
  }
  return status;
}

EndOfRanks take_end_of_ranks(const std::filesystem::path& folder) {
  refresh_folder(folder);
  const auto notes = folder / notes_folder;
  std::map<std::filesystem::file_time_type, int> failures;
  EndOfRanks end;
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
