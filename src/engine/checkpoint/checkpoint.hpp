#pragma once

#include <filesystem>
#include <optional>

#include "engine/checkpoint/state_file.hpp"
#include "engine/pipeline/pipeline.hpp"

namespace gpubatch::engine {

/// Throws InputError unless `folder` is one that can be written, or can be made. Writes nothing.
void check_checkpoint_folder(const std::filesystem::path& folder);

/// Where a checkpoint keeps an output that is made of slices. Empty for any other plan, and if
/// `folder` is.
std::filesystem::path kept_output(const std::filesystem::path& folder, const Plan& plan);

/// A job's saved work, on rank 0. The finished tasks are always the first ones, so that is one
/// task number with a few subtrees, or with the slices or matches so far. Those are written into
/// the folder as they come, and a save only syncs them and notes how far they reach.
class Checkpoint {
 public:
  /// Locks the folder. Throws InputError if it holds the work of another job, or is damaged.
  Checkpoint(std::filesystem::path folder, const Blueprint& blueprint, const Json& identity);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;
  ~Checkpoint();

  [[nodiscard]] std::filesystem::path matches_path() const { return folder_ / "gpubatch.matches"; }

  /// Checks the saved work and hands it back. Returns how many tasks it covers.
  size_t restore(Pipeline& pipeline, const io::OutputArray* output, io::MatchList* matches);
  /// Between rounds only.
  void save(size_t tasks_done, const MergeTree& partials);
  /// Deletes the saved work, once the job's outputs are in place.
  void discard();

 private:
  [[nodiscard]] std::filesystem::path state_path() const { return folder_ / "gpubatch.state"; }
  void remove_results() const;

  std::filesystem::path folder_;
  const Blueprint& blueprint_;
  std::string identity_;
  File lock_;
  std::optional<StateFile> saved_;
  const io::OutputArray* output_ = nullptr;
  io::MatchList* matches_ = nullptr;
};

}  // namespace gpubatch::engine
