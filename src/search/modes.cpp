// Top-k, radius and groups, on top of a Scanner.

#include <algorithm>
#include <bit>
#include <string_view>
#include <utility>

#include "search/disjoint_sets.hpp"
#include "search/emitter.hpp"
#include "search/scanner.hpp"

namespace gpubatch::search {
namespace {

/// Scans each step and hands the hits to a mode, which may tighten the limits as it goes.
class Search : public engine::Kernel {
 public:
  Search(const Problem& problem, std::unique_ptr<Scanner> scanner)
      : problem_(problem), scanner_(std::move(scanner)) {}

  void warm_up(const engine::Work& work) final { scanner_->warm_up(work); }

  void run(const engine::Work& work) final {
    emitter_.connect(work);
    rows_ = rows_in(work.inputs[0]);
    scanner_->load(work);
    if (queries_ != rows_in(work.inputs[1])) {
      end_round();
      queries_ = rows_in(work.inputs[1]);
      begin_queries();
    }
    if (work.first_step) begin_task();
    Scan part = Scan::of(problem_, work);
    for (size_t done = 0; done < rows_.count; done = part.rows.end()) {
      part.rows = {done, std::min(next_scan_length(), rows_.count - done)};
      scan(part);
    }
    emitter_.flush();
  }

 protected:
  virtual void begin_queries() { limits_.assign(queries_.count, problem_.radius); }
  virtual void begin_task() {}
  virtual size_t next_scan_length() { return SIZE_MAX; }
  virtual void take(std::span<const Hit> hits) = 0;
  [[nodiscard]] virtual bool task_is_settled() const { return false; }

  void emit(size_t query, double distance, size_t index) {
    emitter_.add({queries_.first + query, distance, index});
  }

  Problem problem_;
  std::unique_ptr<Scanner> scanner_;
  Emitter emitter_;
  Range queries_;
  Range rows_;
  std::vector<double> limits_;

 private:
  /// A scan that overflows is dropped whole and done again in halves, so no hit is ever lost. Each
  /// query still meets the rows in rising order.
  void scan(Scan part) {
    Range& queries = part.queries;
    for (; queries.count > 0 && limits_[queries.first] == Scan::closed; --queries.count)
      ++queries.first;
    while (queries.count > 0 && limits_[queries.end() - 1] == Scan::closed) --queries.count;
    if (queries.count == 0 || task_is_settled() ||
        !part.in_order(queries.first, part.rows.end() - 1))
      return;
    if (scanner_->scan(part, limits_, hits_)) return take(hits_);

    Range& longer = part.rows.count >= queries.count ? part.rows : queries;
    const Range whole = longer;
    for (const size_t half : {0U, 1U}) {
      longer = even_share(whole, 2, half);
      scan(part);
    }
  }

  std::vector<Hit> hits_;
};

/// --radius and --pairs.
class RadiusSearch final : public Search {
 public:
  using Search::Search;

 private:
  void take(std::span<const Hit> hits) override {
    for (const Hit& hit : hits) emit(hit.query, hit.distance, rows_.first + hit.row);
  }
};

/// -k. A lane keeps each query's best k so far, from task to task. It meets rows in rising order
/// and ties go to the lower index, so a later row must be strictly nearer than the worst of them.
/// It emits what it has gained when it leaves the tile, or the round ends.
class NearestSearch final : public Search {
 public:
  using Search::Search;
  using Neighbour = std::pair<double, size_t>;  ///< its distance and its index

  void end_round() override {
    if (!std::exchange(has_gained_, false)) return;
    for (size_t query = 0; query < queries_.count; ++query) {
      const std::span heap(&heaps_[query * problem_.k], heap_sizes_[query]);
      std::ranges::sort(heap);
      for (const auto& [distance, index] : heap) {
        if (index >= emitted_rows_) emit(query, distance, index);
      }
      std::ranges::reverse(heap);  // which is a heap again
    }
    emitter_.flush();
    emitted_rows_ = scanned_rows_;
  }

 private:
  void begin_queries() override {
    limits_.assign(queries_.count, Scan::no_limit);
    first_scan_length_ = std::max(problem_.k, scanner_->bound_nearest(problem_.k, limits_));
    heaps_.resize(queries_.count * problem_.k);
    heap_sizes_.assign(queries_.count, 0);
    rows_seen_ = emitted_rows_ = 0;
  }

  /// Limits stand still during a scan, so scans start short and grow. Each brings about 3k hits.
  size_t next_scan_length() override {
    const size_t length =
        std::min(std::max(first_scan_length_, 3 * rows_seen_), problem_.step_rows);
    rows_seen_ += length;
    return length;
  }

  void take(std::span<const Hit> hits) override {
    const size_t k = problem_.k;
    has_gained_ = has_gained_ || !hits.empty();
    scanned_rows_ = rows_.end();
    for (const Hit& hit : hits) {
      const Neighbour entry{hit.distance, rows_.first + hit.row};
      Neighbour* heap = &heaps_[hit.query * k];
      size_t& size = heap_sizes_[hit.query];
      if (size == k && entry > heap[0]) continue;
      if (size == k) std::pop_heap(heap, heap + size--);
      heap[size++] = entry;
      std::push_heap(heap, heap + size);
      if (size == k) limits_[hit.query] = limit_below(heap[0].first);
    }
  }

  [[nodiscard]] double limit_below(double distance) const {
    if (problem_.zero_is_nearest && distance == 0) return Scan::closed;
    return std::nextafter(distance, Scan::closed);
  }

  std::vector<Neighbour> heaps_;  ///< the worst on top
  std::vector<size_t> heap_sizes_;
  size_t first_scan_length_ = 0;
  size_t rows_seen_ = 0;
  size_t scanned_rows_ = 0;  ///< no neighbour's index is as high
  size_t emitted_rows_ = 0;  ///< those with a lower index have been emitted
  bool has_gained_ = false;
};

/// --groups. A task emits only the pairs that join two of its groups, and copies of one query are
/// searched for once, so a crowd of equal rows costs no more than one row.
class GroupSearch final : public Search {
 public:
  using Search::Search;

 private:
  void begin_queries() override {
    Search::begin_queries();
    copies_.clear();
    knows_copies_ = false;
  }

  void find_copies() {
    const std::vector<char> bytes = scanner_->fetch_queries();
    const auto row = [&](size_t query) {
      return std::string_view(&bytes[query * problem_.query_bytes], problem_.query_bytes);
    };
    constexpr std::uint32_t vacant = UINT32_MAX;
    std::vector table(2 * std::bit_ceil(queries_.count), vacant);
    const size_t mask = table.size() - 1;
    for (std::uint32_t query = 0; query < queries_.count; ++query) {
      size_t slot = std::hash<std::string_view>{}(row(query)) & mask;
      while (table[slot] != vacant && row(table[slot]) != row(query)) slot = (slot + 1) & mask;
      if (table[slot] == vacant) {
        table[slot] = query;
      } else {
        copies_.emplace_back(table[slot], query);
        limits_[query] = Scan::closed;
      }
    }
    knows_copies_ = true;
  }

  /// The members are the queries, and then the task's rows unless those are the same.
  void begin_task() override {
    // Where zero is not the nearest, a row need not be within the radius of its own copy.
    if (!knows_copies_ && problem_.zero_is_nearest && scanner_->expects_copies()) find_copies();
    const bool diagonal = rows_.first == queries_.first;
    member_offset_ = diagonal ? rows_.first : rows_.first - queries_.count;
    groups_ = DisjointSets<std::uint32_t>(queries_.count + (diagonal ? 0 : problem_.task_rows));
    for (const auto& [original, copy] : copies_) {
      groups_.join(original, copy);
      if (diagonal) emit(original, 0, queries_.first + copy);
    }
  }

  void take(std::span<const Hit> hits) override {
    for (const Hit& hit : hits) {
      const size_t index = rows_.first + hit.row;
      if (groups_.join(hit.query, static_cast<std::uint32_t>(index - member_offset_))) {
        emit(hit.query, hit.distance, index);
      }
    }
  }

  [[nodiscard]] bool task_is_settled() const override { return groups_.sets() == 1; }

  std::vector<std::pair<std::uint32_t, std::uint32_t>> copies_;
  bool knows_copies_ = false;
  DisjointSets<std::uint32_t> groups_;
  size_t member_offset_ = 0;
};

}  // namespace

std::unique_ptr<engine::Kernel> search_with(const Problem& problem,
                                            std::unique_ptr<Scanner> scanner) {
  if (problem.mode == Mode::nearest)
    return std::make_unique<NearestSearch>(problem, std::move(scanner));
  if (problem.mode == Mode::groups)
    return std::make_unique<GroupSearch>(problem, std::move(scanner));
  return std::make_unique<RadiusSearch>(problem, std::move(scanner));
}

size_t search_bytes(const Problem& problem) {
  size_t per_query = sizeof(double) + sizeof(int);  // its limit, here and in the scanner
  if (problem.mode == Mode::nearest)
    per_query += problem.k * sizeof(NearestSearch::Neighbour) + sizeof(size_t);
  if (problem.mode == Mode::groups) per_query += problem.query_bytes + 12 * sizeof(std::uint32_t);
  return problem.tile_queries * per_query + problem.hit_capacity * sizeof(Hit) +
         Emitter::batch_size * sizeof(io::Match);
}

}  // namespace gpubatch::search
