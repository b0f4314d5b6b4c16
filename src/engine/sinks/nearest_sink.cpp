#include "engine/sinks/nearest_sink.hpp"

#include <utility>

#include "engine/sinks/match_sink.hpp"

namespace gpubatch::engine {

namespace {

File table_file(const Job& job, const std::filesystem::path& path, bool resumes) {
  if (path.empty()) return File::scratch(scratch_folder(job));
  const bool has_only_a_list = path.filename() == NearestSink::kept_name && !stamp_of(path) &&
                               stamp_of(path.parent_path() / MatchSink::kept_name);
  return open_kept(job.settings, path, resumes && !has_only_a_list);
}

}  // namespace

NearestSink::NearestSink(const Job& job, const Pass& pass, size_t searches_before, bool resumes)
    : kept_(kept_matches(job.settings, kept_name, searches_before)),
      tasks_(pass.tasks),
      nearest_(pass.nearest.value()),
      table_(table_file(job, kept_, resumes), nearest_.queries, nearest_.k) {}

NearestSink::~NearestSink() {
  try {
    if (saved_queries_) table_.clear_from(*saved_queries_);
  } catch (const Error&) {  // That only frees disk: a resume clears them too.
  }
}

Range NearestSink::open_queries(size_t tasks_done) const {
  return tasks_done < tasks_ ? nearest_.queries_of(tasks_done) : Range{nearest_.queries, 0};
}

void NearestSink::save(SavedWork& work) {
  const Range open = open_queries(work.entry.at("tasks_done"));
  table_.sync();
  work.entry["nearest"] = {{"checksum", table_.checksum_of(open.first)}};
  open_entries_ = table_.read(open);
  work.blocks.push_back(std::as_bytes(std::span(open_entries_)));
  saved_queries_ = open.first;
}

void NearestSink::restore(const Pass& /*pass*/, const Json& entry, size_t tasks_done,
                          const ReadBlock& read) {
  if (entry.contains("matches")) return restore_from_list(entry.at("matches"));
  const Range open = open_queries(tasks_done);
  if (table_.checksum_of(open.first) != entry.at("nearest").at("checksum")) refuse_damaged(kept_);
  open_entries_.resize(open.count * nearest_.k);
  read(std::as_writable_bytes(std::span(open_entries_)));
  table_.clear_from(open.first);
  table_.write(open.first, open_entries_);
}

/// Release 0.1.0 kept every task's candidates, in a list.
void NearestSink::restore_from_list(const Json& saved) {
  std::vector<io::Match> batch;
  const auto offer = [&](const io::Match& match) {
    batch.push_back(match);
    if (batch.size() == 64 * kib) table_.offer(std::exchange(batch, {}));
    return true;
  };
  table_.clear_from(0);
  const std::filesystem::path path = kept_.parent_path() / MatchSink::kept_name;
  io::MatchList list(kept_.parent_path(), 0, {.keep = offer, .packed = true}, open_kept(path));
  if (!list.resume(saved.at("count"), saved.at("checksum"))) refuse_damaged(path);
  table_.offer(batch);
}

void NearestSink::finish(Outcome& outcome) { outcome.nearest = &table_; }

}  // namespace gpubatch::engine
