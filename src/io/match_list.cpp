#include "io/match_list.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/error.hpp"

namespace gpubatch::io {
namespace {

/// A Match in the same order, and two thirds of the room.
struct PackedMatch {
  std::uint64_t query_and_distance;
  std::uint64_t index;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 in the generated comparisons.
  auto operator<=>(const PackedMatch&) const = default;
};

PackedMatch packed_form(const Match& match) {
  return {match.query << 16U | static_cast<std::uint16_t>(match.distance), match.index};
}

Match plain_form(const PackedMatch& match) {
  return {match.query_and_distance >> 16U, static_cast<double>(match.query_and_distance & 0xffffU),
          match.index};
}

Match plain_form(const Match& match) { return match; }

template <class Stored>
std::vector<Stored> read_matches(const File& file, Range range) {
  std::vector<Stored> matches(range.count);
  file.read(range.first * sizeof(Stored), std::as_writable_bytes(std::span(matches)));
  return matches;
}

template <class Stored>
void add_to(RunningChecksum& checksum, size_t first, std::span<const Stored> matches) {
  constexpr size_t words = sizeof(Stored) / 8;
  checksum.add({words * first, words * matches.size()}, 8, std::as_bytes(matches).data());
}

/// Walks one sorted run of the file, a block at a time.
template <class Stored>
class RunCursor {
 public:
  RunCursor(const File& file, Split blocks)
      : file_(&file), blocks_(blocks), block_(read_matches<Stored>(file, blocks[0])) {}

  [[nodiscard]] const Stored& match() const { return block_[position_]; }

  /// False at the end of the run.
  bool advance() {
    if (++position_ < block_.size()) return true;
    if (++block_number_ == blocks_.parts()) return false;
    block_ = read_matches<Stored>(*file_, blocks_[block_number_]);
    position_ = 0;
    return true;
  }

 private:
  const File* file_;
  Split blocks_;
  std::vector<Stored> block_;
  size_t block_number_ = 0;
  size_t position_ = 0;
};

}  // namespace

MatchList::MatchList(const std::filesystem::path& folder, size_t sort_bytes, MatchRules rules,
                     std::optional<File> kept)
    : file_(File::scratch(folder)), sort_bytes_(sort_bytes), rules_(std::move(rules)) {
  if (kept) sorting_file_ = std::exchange(file_, std::move(*kept));
}

template <class Stored>
bool MatchList::take_up(std::uint64_t saved_checksum) {
  if (file_.stamp().bytes < size_ * sizeof(Stored)) return false;
  if (size_ > rules_.most) throw InputError(rules_.complaint);
  const Split blocks{{0, size_}, 16 * kib};
  for (size_t i = 0; i < blocks.parts(); ++i)
    add_to<Stored>(checksum_, blocks[i].first, read_matches<Stored>(file_, blocks[i]));
  if (checksum() != saved_checksum) return false;
  for (size_t i = 0; rules_.keep && i < blocks.parts(); ++i) {
    for (const Stored& match : read_matches<Stored>(file_, blocks[i]))
      rules_.keep(plain_form(match));
  }
  return true;
}

bool MatchList::resume(size_t count, std::uint64_t saved_checksum) {
  size_ = count;
  return rules_.packed ? take_up<PackedMatch>(saved_checksum) : take_up<Match>(saved_checksum);
}

template <class Stored>
void MatchList::store(size_t first, std::span<const Stored> matches) {
  file_.write(first * sizeof(Stored), std::as_bytes(matches));
  if (sorting_file_) add_to(checksum_, first, matches);
}

void MatchList::append(std::span<const Match> matches) {
  std::vector<Match> kept;
  if (rules_.keep) {
    const std::lock_guard lock(keeping_);
    std::copy_if(matches.begin(), matches.end(), std::back_inserter(kept), std::ref(rules_.keep));
    matches = kept;
  }
  const size_t first = size_.fetch_add(matches.size());
  if (first + matches.size() > rules_.most) throw InputError(rules_.complaint);
  if (!rules_.packed) return store(first, matches);
  std::vector<PackedMatch> packed(matches.size());
  std::ranges::transform(matches, packed.begin(), packed_form);
  store<PackedMatch>(first, packed);
}

template <class Stored>
void MatchList::sort_and_visit(ThreadPool& threads, const MatchVisitor& visitor) const {
  using Cursor = RunCursor<Stored>;
  const auto share_of_memory = [&](size_t shares) {
    return std::max<size_t>(1, sort_bytes_ / sizeof(Stored) / shares);
  };
  const File& sorted = sorting_file_ ? *sorting_file_ : file_;
  const Split runs{{0, size_}, share_of_memory(threads.size())};
  threads.for_each(runs.parts(), [&](size_t run, size_t) {
    std::vector<Stored> matches = read_matches<Stored>(file_, runs[run]);
    std::sort(matches.begin(), matches.end());
    sorted.write(runs[run].first * sizeof(Stored), std::as_bytes(std::span(matches)));
  });

  std::vector<Cursor> cursors;
  std::vector<Cursor*> heap;
  cursors.reserve(runs.parts());
  for (size_t run = 0; run < runs.parts(); ++run) {
    const Split blocks{runs[run], share_of_memory(runs.parts() + 1)};
    heap.push_back(&cursors.emplace_back(sorted, blocks));
  }
  const auto later = [](const Cursor* a, const Cursor* b) { return b->match() < a->match(); };
  std::make_heap(heap.begin(), heap.end(), later);
  while (!heap.empty()) {
    std::pop_heap(heap.begin(), heap.end(), later);
    visitor(plain_form(heap.back()->match()));
    if (heap.back()->advance()) {
      std::push_heap(heap.begin(), heap.end(), later);
    } else {
      heap.pop_back();
    }
  }
}

void MatchList::for_each_in_order(ThreadPool& threads, const MatchVisitor& visitor) const {
  if (rules_.packed) return sort_and_visit<PackedMatch>(threads, visitor);
  sort_and_visit<Match>(threads, visitor);
}

}  // namespace gpubatch::io
