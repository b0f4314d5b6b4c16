#pragma once

#include <fstream>

#include "batch/job/job.hpp"
#include "core/json.hpp"

// A pack's points are listed in its folder, one JSON object to a line after a heading, so that its
// script stays short and no worker holds them all.

namespace gpubatch::batch {

/// `shared` are the variables that the script sets.
std::string pack_list_text(const Job& job, size_t pack, const std::filesystem::path& gpubatch,
                           const Values& shared);

/// One point, ready to start.
struct PackedPoint {
  std::filesystem::path folder;
  Words command;
  Values env;
  std::filesystem::path workdir;
  /// Whether the command takes --time-limit.
  bool takes_limit = false;
};

class PackList {
 public:
  explicit PackList(const std::filesystem::path& folder);

  /// A workload's name, or "command".
  std::string kind;
  size_t size = 0;
  size_t retries = 0;
  /// What each point's folder gets links to, by their names.
  Values links;

  /// `position` must be higher at each call.
  PackedPoint read(size_t position);

 private:
  Json line(size_t number);

  std::filesystem::path folder_;
  std::ifstream file_;
  size_t lines_read_ = 0;
};

struct PackCounts {
  size_t points = 0;
  size_t complete = 0;
  /// Those that another start of the job would run.
  size_t unfinished = 0;
};

/// Whether the point in `folder` has yet to run, or to go on: it has neither completed nor failed,
/// and nobody has stopped or cancelled it by itself.
bool is_unfinished(const std::filesystem::path& folder);
PackCounts count_points(const std::filesystem::path& pack_folder);

}  // namespace gpubatch::batch
