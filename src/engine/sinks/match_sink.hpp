#pragma once

#include "engine/sinks/sink.hpp"

namespace gpubatch::engine {

/// Matches that a rank has kept in a file of its own.
struct ListPart {
  std::uint64_t id = 0;  ///< random, so that no other job or run has had the file's name
  size_t count = 0;
  std::uint64_t checksum = 0;
};

/// The matches of a pass that have come to rank 0, and its account of the rest. With a checkpoint,
/// they go into that folder as they come. Only one list of a job may have parts.
class MatchSink final : public Sink {
 public:
  /// Those of the parts begin with it too.
  static constexpr std::string_view kept_name = "gpubatch.matches";

  MatchSink(const Job& job, const io::MatchRules& rules, size_t sort_bytes, size_t searches_before,
            bool resumes);

  /// From any thread. Both throw InputError past the limit.
  void accept(std::span<const io::Match> matches);
  void count_elsewhere(size_t matches);

  [[nodiscard]] const io::MatchList& list() const { return list_; }
  [[nodiscard]] size_t total() const { return list_.size() + elsewhere_; }
  /// Those of earlier runs, which are only read.
  [[nodiscard]] const std::vector<ListPart>& restored_parts() const { return restored_parts_; }
  /// Those of this run, once they are on disk.
  void set_new_parts(std::vector<ListPart> parts) { new_parts_ = std::move(parts); }

  void save(SavedWork& work) override;
  void restore(const Pass& pass, const Json& entry, size_t tasks_done,
               const ReadBlock& read) override;
  /// Removes what earlier runs added to their parts after the last save. Only once those are known
  /// to be sound, since a damaged checkpoint is left as it is.
  void drop_unsaved() const;

 private:
  const Settings& settings_;
  std::filesystem::path kept_;
  io::MatchList list_;
  std::atomic<size_t> elsewhere_ = 0;
  std::vector<ListPart> restored_parts_;
  std::vector<ListPart> new_parts_;
};

/// Where a checkpoint keeps that part.
std::filesystem::path kept_part(const Settings& settings, std::uint64_t id);

}  // namespace gpubatch::engine
