#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <span>
#include <vector>

#include "core/access.hpp"
#include "core/json.hpp"
#include "engine/model/runner.hpp"

namespace gpubatch::engine {

/// A pass's work so far, as a checkpoint holds it: some JSON, and blocks of bytes.
struct SavedWork {
  Json entry;
  std::vector<std::span<const std::byte>> blocks{};
};

/// Where one kind of result gathers on rank 0. Each kind accepts results in a way of its own.
class Sink {
 public:
  using ReadBlock = std::function<void(std::span<std::byte>)>;

  virtual ~Sink() = default;

  /// Makes what it has accepted last, and adds to `work` what it takes to find it again. The
  /// pass may be over by then.
  virtual void save(SavedWork& work) = 0;
  /// Takes up the results of the first `tasks_done` tasks. Throws InputError if they are damaged.
  virtual void restore(const Pass& pass, const Json& entry, size_t tasks_done,
                       const ReadBlock& read) = 0;
  /// Once every task is done.
  virtual void finish(Outcome& /*outcome*/) {}
};

/// Where results wait when there is no checkpoint: beside the output, if there is one.
std::filesystem::path scratch_folder(const Job& job);

/// For the files of a checkpoint, which hold what the outputs will: the access of the files that
/// those replace. Only the owner's if they differ in it or some are new, and nothing if all are.
std::optional<Access> kept_access(const Settings& settings);

/// The checkpoint's file for the matches of a search, which has `searches_before` it in the job.
/// Empty if there is no checkpoint.
std::filesystem::path kept_matches(const Settings& settings, std::string_view name,
                                   size_t searches_before);

/// A file of the checkpoint, as it was saved.
File open_kept(const std::filesystem::path& path);
/// That, or else a new one.
File open_kept(const Settings& settings, const std::filesystem::path& path, bool resumes);

[[noreturn]] void refuse_damaged(const std::string& path);

}  // namespace gpubatch::engine
