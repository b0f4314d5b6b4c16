#include "engine/exchange/shared_list.hpp"

#include <unistd.h>

#include <random>

#include "mpi/agreement.hpp"

namespace gpubatch::engine {
namespace {

bool may_write_folders(const Job& job) {
  if (job.settings.distribution == Distribution::scatter) return false;
  const auto is_writable = [](const std::filesystem::path& folder) {
    return access(folder.c_str(), W_OK | X_OK) == 0;
  };
  try {
    return is_writable(scratch_folder(job)) &&
           (job.settings.checkpoint.empty() || is_writable(job.settings.checkpoint));
  } catch (const std::filesystem::filesystem_error&) {  // TMPDIR names a folder of another host.
    return false;
  }
}

}  // namespace

SharedList::SharedList(const mpi::Communicator& ranks, const Job& job, io::MatchRules rules,
                       MatchSink* sink, Store& behind, bool sees_checkpoint)
    : ranks_(ranks),
      job_(job),
      rules_(std::move(rules)),
      sink_(sink),
      behind_(behind),
      // A rule that picks among the matches must see them all.
      can_keep_(ranks.is_root() || (!rules_.keep && sees_checkpoint && may_write_folders(job))) {
  const std::vector<char> can_keep = ranks.all_gather_values<char>(can_keep_ ? 1 : 0);
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    if (can_keep[rank] != 0) keepers_.push_back(rank);
  }
}

void SharedList::append(std::span<const io::Match> matches) {
  found_ += matches.size();
  if (ranks_.is_root() || !can_keep_ || found_ < few_matches) return behind_.append(matches);
  uncounted_ += matches.size();
  // Often enough that a list that is too long is refused before it fills the disk.
  if (uncounted_ >= mib) behind_.count_matches(uncounted_.exchange(0));
  make_own();
  own_->append(matches);
}

void SharedList::make_own() {
  const std::lock_guard lock(making_);
  if (own_) return;
  std::random_device random;
  own_id_ = std::uniform_int_distribution<std::uint64_t>()(random);
  std::optional<File> kept;
  if (!job_.settings.checkpoint.empty())
    kept = open_kept(job_.settings, kept_part(job_.settings, own_id_), false);
  own_.emplace(scratch_folder(job_), 0, rules_, std::move(kept));
}

void SharedList::check_saved() {
  std::vector<ListPart> parts = sink_ ? sink_->restored_parts() : std::vector<ListPart>();
  parts.resize(ranks_.broadcast(parts.size()));
  ranks_.broadcast_bytes(std::as_writable_bytes(std::span(parts)));
  mpi::together(ranks_, [&] {
    for (size_t i = 0; i < parts.size(); ++i) {
      if (keepers_[i % keepers_.size()] != ranks_.rank()) continue;
      const std::filesystem::path path = kept_part(job_.settings, parts[i].id);
      io::MatchList list(scratch_folder(job_), 0, rules_, open_kept(path));
      if (!list.resume(parts[i].count, parts[i].checksum)) refuse_damaged(path);
      taken_over_.push_back(parts[i]);
    }
  });
  mpi::on_root(ranks_, [&] { sink_->drop_unsaved(); });
}

void SharedList::settle() {
  const std::vector<size_t> uncounted = ranks_.all_gather_values(uncounted_.exchange(0));
  mpi::on_root(ranks_, [&] {
    for (const size_t matches : uncounted) sink_->count_elsewhere(matches);
  });
  if (job_.settings.checkpoint.empty()) return;
  ListPart own;
  mpi::together(ranks_, [&] {
    if (!own_) return;
    own_->sync();
    own = {own_id_, own_->size(), own_->checksum()};
  });
  std::vector<ListPart> parts = ranks_.all_gather_values(own);
  std::erase_if(parts, [](const ListPart& part) { return part.count == 0; });
  if (sink_ != nullptr) sink_->set_new_parts(std::move(parts));
}

size_t SharedList::total() const { return ranks_.broadcast(sink_ ? sink_->total() : 0); }

void SharedList::for_each_file(const FileVisitor& visit) const {
  if (const io::MatchList* list = own_ ? &*own_ : of_root()) visit(list->file(), list->size());
  // One at a time, since one rank may have those of a thousand.
  for (const ListPart& part : taken_over_)
    visit(File::open(kept_part(job_.settings, part.id)), part.count);
}

}  // namespace gpubatch::engine
