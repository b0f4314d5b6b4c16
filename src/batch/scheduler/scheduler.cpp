#include "batch/scheduler/scheduler.hpp"

#include <fmt/format.h>

#include <charconv>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {

Sighting& Sightings::entry_for(std::string_view id) {
  const size_t mark = id.find_first_not_of("0123456789");
  if (mark == std::string_view::npos || (id[mark] != '_' && id[mark] != '[')) return job;
  size_t index = 0;
  const auto read = std::from_chars(id.data() + mark + 1, id.data() + id.size(), index);
  return read.ec == std::errc{} ? elements[index] : job;
}

Words Scheduler::submit(const std::vector<std::filesystem::path>& scripts) const {
  Words ids;
  try {
    for (const auto& script : scripts) ids.push_back(submit_one(script));
  } catch (const Error&) {
    for (const std::string& id : ids) {
      try {
        cancel(id);
      } catch (const Error& error) {
        print_message(fmt::format("gpubatch: job {} may still be queued: {}\n", id, error.what()));
      }
    }
    throw;
  }
  return ids;
}

std::string Scheduler::id_in(const std::string& output) {
  std::string id;
  for (const std::string_view line : split(output, '\n')) {
    const std::string_view word = trim(line);
    if (is_word(word, "._-[];@") && is_digit(word.front())) id = before(word, ";");
  }
  if (id.empty()) throw Error(fmt::format("the scheduler gave no job id, but: {}", trim(output)));
  return id;
}

std::string scheduler_of(const std::string& dialect) { return before(dialect, "-"); }

std::unique_ptr<Scheduler> make_scheduler(const std::string& name) {
  if (name == "slurm") return make_slurm_scheduler();
  if (name == "pbs" || name == "torque") return make_pbs_scheduler(name == "torque");
  if (name == "local") return make_local_scheduler();
  throw InputError(fmt::format("unknown scheduler '{}'", name));
}

}  // namespace gpubatch::batch
