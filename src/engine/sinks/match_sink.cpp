#include "engine/sinks/match_sink.hpp"

#include <fmt/format.h>

namespace gpubatch::engine {

MatchSink::MatchSink(const Job& job, const io::MatchRules& rules, size_t sort_bytes, bool resumes)
    : kept_(job.settings.checkpoint.empty() ? "" : job.settings.checkpoint / kept_name),
      list_(scratch_folder(job), sort_bytes, rules,
            kept_.empty() ? std::optional<File>() : open_kept(kept_, resumes)) {}

void MatchSink::accept(std::span<const io::Match> matches) {
  list_.append(matches);
  list_.rules().require_room_for(total());
}

void MatchSink::count_elsewhere(size_t matches) {
  elsewhere_ += matches;
  list_.rules().require_room_for(total());
}

void MatchSink::save(SavedWork& work) {
  list_.sync();
  Json& entry = work.entry["matches"] = {{"count", list_.size()}, {"checksum", list_.checksum()}};
  size_t in_parts = 0;
  for (const auto* parts : {&restored_parts_, &new_parts_}) {
    for (const auto& [id, count, checksum] : *parts) {
      entry["parts"].push_back({{"id", id}, {"count", count}, {"checksum", checksum}});
      in_parts += count;
    }
  }
  ensure(in_parts == elsewhere_, "a list is saved before its parts");
}

void MatchSink::restore(const Pass& /*pass*/, const Json& entry, size_t /*tasks_done*/,
                        const ReadBlock& /*read*/) {
  const Json& saved = entry.at("matches");
  if (!list_.resume(saved.at("count"), saved.at("checksum"))) refuse_damaged(kept_);
  for (const Json& part : saved.value("parts", Json::array())) {
    restored_parts_.push_back({part.at("id"), part.at("count"), part.at("checksum")});
    elsewhere_ += restored_parts_.back().count;
  }
  list_.rules().require_room_for(total());
}

std::filesystem::path kept_part(const Settings& settings, std::uint64_t id) {
  return settings.checkpoint / fmt::format("{}-{:016x}", MatchSink::kept_name, id);
}

}  // namespace gpubatch::engine
