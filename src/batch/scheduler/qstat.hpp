#pragma once

#include "batch/scheduler/scheduler.hpp"

namespace gpubatch::batch {

/// One job of a full listing from PBS's or Torque's qstat.
struct QstatJob {
  /// Empty if the job has no such attribute. Names are in lower case.
  [[nodiscard]] std::string operator[](const std::string& name) const;

  [[nodiscard]] Sighting sighting() const;
  /// False for a later job that was given the ticket's id.
  [[nodiscard]] bool belongs_to(const Ticket& ticket) const;
  [[nodiscard]] bool runs(const std::filesystem::path& script) const;

  std::map<std::string, std::string> attributes;
};

/// The jobs by id, from PBS's JSON or Torque's text.
std::map<std::string, QstatJob> read_qstat(const std::string& output);

}  // namespace gpubatch::batch
