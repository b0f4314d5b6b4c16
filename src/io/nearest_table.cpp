#include "io/nearest_table.hpp"

#include <algorithm>
#include <tuple>

#include "core/error.hpp"

namespace gpubatch::io {
namespace {

using Entry = NearestTable::Entry;

constexpr size_t entries_per_block = 16 * kib;

Entry entry_of(const Match& match) { return {match.distance, match.index + 1}; }

bool is_nearer(const Entry& a, const Entry& b) {
  return b.index_after == 0 || (a.index_after != 0 && std::tie(a.distance, a.index_after) <
                                                          std::tie(b.distance, b.index_after));
}

/// Fills `merged` with the nearest of one query's `held` entries and `offered` matches.
void merge_query(std::span<const Entry> held, std::span<const Match> offered,
                 std::span<Entry> merged) {
  auto next_held = held.begin();
  auto next_offered = offered.begin();
  for (Entry& entry : merged) {
    const bool takes_offer =
        next_offered != offered.end() && is_nearer(entry_of(*next_offered), *next_held);
    entry = takes_offer ? entry_of(*next_offered) : *next_held++;
    while (next_offered != offered.end() && next_offered->index + 1 == entry.index_after)
      ++next_offered;
  }
}

/// Takes from the front of `matches` those whose query is below `end`.
std::span<const Match> take_below(std::span<const Match>& matches, size_t end) {
  const std::span taken(matches.begin(), std::ranges::lower_bound(matches, end, {}, &Match::query));
  matches = matches.subspan(taken.size());
  return taken;
}

}  // namespace

NearestTable::NearestTable(File file, size_t queries, size_t k)
    : file_(std::move(file)), queries_(queries), k_(k) {}

Split NearestTable::blocks_of(Range queries) const {
  return {queries, ceil_div(entries_per_block, k_)};
}

void NearestTable::offer(std::span<const Match> matches) {
  if (std::is_sorted(matches.begin(), matches.end())) return merge(matches);
  std::vector<Match> sorted(matches.begin(), matches.end());
  std::sort(sorted.begin(), sorted.end());
  merge(sorted);
}

void NearestTable::merge(std::span<const Match> in_order) {
  const std::lock_guard lock(merging_);
  while (!in_order.empty()) {
    const size_t first = in_order.front().query;
    const Range queries = blocks_of({first, in_order.back().query + 1 - first})[0];
    const std::vector<Entry> held = read(queries);
    std::vector<Entry> merged(held.size());
    for (size_t i = 0; i < queries.count; ++i) {
      merge_query({&held[i * k_], k_}, take_below(in_order, first + i + 1), {&merged[i * k_], k_});
    }
    write(first, merged);
  }
}

void NearestTable::for_each_in_order(const MatchVisitor& visitor) const {
  const Split blocks = blocks_of({0, queries_});
  for (size_t block = 0; block < blocks.parts(); ++block) {
    const std::vector<Entry> entries = read(blocks[block]);
    for (size_t i = 0; i < entries.size(); ++i) {
      ensure(entries[i].index_after != 0, "a neighbour is lost");
      visitor({blocks[block].first + i / k_, entries[i].distance, entries[i].index_after - 1});
    }
  }
}

std::vector<Entry> NearestTable::read(Range queries) const {
  std::vector<Entry> entries(queries.count * k_);
  // Past the file's end, all is vacant.
  const size_t offset = offset_of(queries.first);
  const auto bytes = std::as_writable_bytes(std::span(entries));
  const size_t stored = std::max(file_.stamp().bytes, offset) - offset;
  file_.read(offset, bytes.first(std::min(stored, bytes.size())));
  return entries;
}

void NearestTable::write(size_t first_query, std::span<const Entry> entries) const {
  file_.write(offset_of(first_query), std::as_bytes(entries));
}

std::uint64_t NearestTable::checksum_of(size_t queries) {
  const Split blocks = blocks_of({summed_queries_, queries - summed_queries_});
  for (size_t block = 0; block < blocks.parts(); ++block) {
    const std::vector<Entry> entries = read(blocks[block]);
    checksum_.add({offset_of(blocks[block].first) / 8, 2 * entries.size()}, 8,
                  std::as_bytes(std::span(entries)).data());
  }
  summed_queries_ = queries;
  return checksum_.value();
}

}  // namespace gpubatch::io
