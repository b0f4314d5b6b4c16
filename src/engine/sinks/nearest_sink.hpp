#pragma once

#include "engine/sinks/sink.hpp"

namespace gpubatch::engine {

/// The nearest matches of each query. A checkpoint has the queries that are settled in the table's
/// own file. The tile that is under way changes in place, so it is saved with the state.
class NearestSink final : public Sink {
 public:
  static constexpr std::string_view kept_name = "gpubatch.nearest";

  NearestSink(const Job& job, const Pass& pass, size_t searches_before, bool resumes);
  NearestSink(const NearestSink&) = delete;
  NearestSink& operator=(const NearestSink&) = delete;
  ~NearestSink() override;

  /// From any thread.
  void accept(std::span<const io::Match> matches) { table_.offer(matches); }

  void save(SavedWork& work) override;
  void restore(const Pass& pass, const Json& entry, size_t tasks_done,
               const ReadBlock& read) override;
  void finish(Outcome& outcome) override;

 private:
  [[nodiscard]] Range open_queries(size_t tasks_done) const;
  void restore_from_list(const Json& saved);

  std::filesystem::path kept_;
  size_t tasks_;
  Nearest nearest_;
  io::NearestTable table_;
  std::vector<io::NearestTable::Entry> open_entries_;
  std::optional<size_t> saved_queries_;  ///< how many the checkpoint counts on the file for
};

}  // namespace gpubatch::engine
