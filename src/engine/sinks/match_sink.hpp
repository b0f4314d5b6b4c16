#pragma once

#include "engine/sinks/sink.hpp"

namespace gpubatch::engine {

/// The matches of a pass. With a checkpoint, they go into that folder as they come. A job has one
/// such pass at most.
class MatchSink final : public Sink {
 public:
  static constexpr std::string_view kept_name = "gpubatch.matches";

  MatchSink(const Job& job, const io::MatchRules& rules, size_t sort_bytes, bool resumes);

  /// From any thread.
  void accept(std::span<const io::Match> matches) { list_.append(matches); }

  void save(SavedWork& work) override;
  void restore(const Pass& pass, const Json& entry, size_t tasks_done,
               const ReadBlock& read) override;
  void finish(Outcome& outcome) override { outcome.matches = &list_; }

 private:
  std::filesystem::path kept_;
  io::MatchList list_;
};

}  // namespace gpubatch::engine
