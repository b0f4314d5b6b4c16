#include "engine/sinks/match_sink.hpp"

namespace gpubatch::engine {

MatchSink::MatchSink(const Job& job, const io::MatchRules& rules, size_t sort_bytes, bool resumes)
    : kept_(job.settings.checkpoint.empty() ? "" : job.settings.checkpoint / kept_name),
      list_(scratch_folder(job), sort_bytes, rules,
            kept_.empty() ? std::optional<File>() : open_kept(kept_, resumes)) {}

void MatchSink::save(SavedWork& work) {
  list_.sync();
  work.entry["matches"] = {{"count", list_.size()}, {"checksum", list_.checksum()}};
}

void MatchSink::restore(const Pass& /*pass*/, const Json& entry, size_t /*tasks_done*/,
                        const ReadBlock& /*read*/) {
  const Json& saved = entry.at("matches");
  if (!list_.resume(saved.at("count"), saved.at("checksum"))) refuse_damaged(kept_);
}

}  // namespace gpubatch::engine
