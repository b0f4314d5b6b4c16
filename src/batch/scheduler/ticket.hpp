#pragma once

#include <ctime>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gpubatch::batch {

/// What finds a submitted job again. Its id is not enough, since schedulers reuse them.
struct Ticket {
  /// Empty until the scheduler has answered.
  std::string id;
  /// Slurm's, if it named one.
  std::string cluster{};
  /// Absolute, in the run's folder.
  std::filesystem::path script{};
  /// No earlier than the submission; 0 if unknown.
  std::time_t time = 0;
  /// For a cancel that is meant for only this index of an array; locally, this point.
  std::optional<std::size_t> element{};
  /// For its submission, what the script's directives settle.
  std::vector<std::string> subjects{};

  [[nodiscard]] std::string folder() const { return script.parent_path(); }
};

}  // namespace gpubatch::batch
