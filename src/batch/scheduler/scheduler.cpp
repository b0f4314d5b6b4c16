#include "batch/scheduler/scheduler.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <csignal>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

/// Whether the request may have reached the server, although the command failed.
bool was_cut_off(const Finished& answer) {
  const std::string said = to_lower(answer.err);
  // qsub exits with the low byte of PBS's error, so only these statuses are taken for signals.
  const std::array deaths{128 + SIGINT, 128 + SIGKILL, 128 + SIGTERM};
  const std::array signs{"timed out",          "timeout",          "end of file",
                         "zero bytes",         "connection reset", "communication failure",
                         "unexpected message", "protocol failure"};
  return (said.empty() && std::ranges::count(deaths, answer.status) > 0) ||
         std::ranges::any_of(signs, [&](const char* sign) { return contains(said, sign); });
}

}  // namespace

QueueEntry& QueueEntries::entry_for(std::string_view id) {
  const size_t mark = id.find_first_not_of("0123456789");
  if (mark == std::string_view::npos || (id[mark] != '_' && id[mark] != '[')) return job;
  size_t index = 0;
  const auto read = std::from_chars(id.data() + mark + 1, id.data() + id.size(), index);
  return read.ec == std::errc{} ? elements[index] : job;
}

void Scheduler::submit(std::vector<JobHandle>& handles) const {
  try {
    for (JobHandle& handle : handles) {
      try {
        submit_one(handle);
      } catch (const NoAnswer&) {
        handle.id = find(handle.script);
        if (handle.id.empty()) throw;
      }
    }
  } catch (const NoAnswer&) {
    throw;
  } catch (const Error&) {
    for (const JobHandle& handle : handles) {
      try {
        if (!handle.id.empty()) cancel(handle);
      } catch (const Error& error) {
        print_message(
            fmt::format("gpubatch: job {} may still be queued: {}\n", handle.id, error.what()));
      }
    }
    throw;
  }
}

std::string Scheduler::id_from(const Words& command, const SpawnOptions& options) {
  const Finished answer = run_program(command, options);
  if (answer.status != 0 && was_cut_off(answer)) throw NoAnswer(answer.failure_of(command.front()));
  if (answer.status != 0) throw Error(answer.failure_of(command.front()));
  std::string id;
  for (const std::string_view line : split(answer.out, '\n')) {
    const std::string_view word = trim(line);
    if (is_word(word, "._-[];@") && is_digit(word.front())) id = word;
  }
  if (id.empty()) {
    throw NoAnswer(fmt::format("{} gave no job id, but: {}", command.front(), trim(answer.out)));
  }
  return id;
}

std::unique_ptr<Scheduler> make_scheduler(const std::string& name) {
  if (name == "slurm") return make_slurm_scheduler();
  if (name == "pbs" || name == "torque") return make_pbs_scheduler(name == "torque");
  if (name == "local") return make_local_scheduler();
  throw InputError(fmt::format("unknown scheduler '{}'", name));
}

}  // namespace gpubatch::batch
