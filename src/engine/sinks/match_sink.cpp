#include "engine/sinks/match_sink.hpp"

#include <fmt/format.h>

namespace gpubatch::engine {

MatchSink::MatchSink(const Job& job, const io::MatchRules& rules, size_t sort_bytes,
                     size_t searches_before, bool resumes)
    : settings_(job.settings),
      kept_(kept_matches(job.settings, kept_name, searches_before)),
      list_(scratch_folder(job), sort_bytes, rules,
            kept_.empty() ? std::optional<File>() : open_kept(job.settings, kept_, resumes)) {}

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
  Json& entry = work.entry["matches"] = {{"count", total()}, {"checksum", list_.checksum()}};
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
  for (const Json& part : saved.value("parts", Json::array())) {
    restored_parts_.push_back({part.at("id"), part.at("count"), part.at("checksum")});
    elsewhere_ += restored_parts_.back().count;
  }
  const size_t own = saved.at("count").get<size_t>() - elsewhere_;
  if (!list_.resume(own, saved.at("checksum"))) refuse_damaged(kept_);
  list_.rules().require_room_for(total());
}

void MatchSink::drop_unsaved() const {
  if (list_.rules().keep) return;  // Such a list has no parts.
  std::map<std::string, size_t> saved;
  for (const ListPart& part : restored_parts_)
    saved[kept_part(settings_, part.id).filename()] = part.count;
  for (const auto& file : std::filesystem::directory_iterator(settings_.checkpoint)) {
    const std::string name = file.path().filename();
    if (!name.starts_with(fmt::format("{}-", kept_name))) continue;
    // It only frees disk, so a failure loses nothing.
    std::error_code ignored;
    if (const auto part = saved.find(name); part != saved.end()) {
      std::filesystem::resize_file(file, part->second * list_.rules().stored_bytes(), ignored);
    } else {
      std::filesystem::remove(file, ignored);
    }
  }
}

std::filesystem::path kept_part(const Settings& settings, std::uint64_t id) {
  return settings.checkpoint / fmt::format("{}-{:016x}", MatchSink::kept_name, id);
}

}  // namespace gpubatch::engine
