#pragma once

#include <set>

#include "batch/scheduler/scheduler.hpp"

namespace gpubatch::batch {

/// One job of a full listing from PBS's or Torque's qstat.
struct QstatJob {
  /// Empty if the job has no such attribute. Names are in lower case.
  [[nodiscard]] std::string operator[](const std::string& name) const;

  [[nodiscard]] Sighting sighting() const;
  /// The ids of the jobs that it is held for.
  [[nodiscard]] Words awaited() const;
  /// False for a later job that was given the ticket's id.
  [[nodiscard]] bool belongs_to(const Ticket& ticket) const;
  [[nodiscard]] bool runs(const std::filesystem::path& script) const;

  std::map<std::string, std::string> attributes;
};

/// The jobs by id, from PBS's JSON or Torque's text.
std::map<std::string, QstatJob> read_qstat(const std::string& output);

/// The numbers of the jobs that qstat calls unknown or finished, in place of listing them.
std::set<std::string> unknown_jobs(const std::string& output);
/// Those of the `jobs` that wait, at whatever remove, for one that has finished or is `gone`.
std::set<std::string> stranded_jobs(const std::map<std::string, QstatJob>& jobs,
                                    std::set<std::string> gone);

}  // namespace gpubatch::batch
