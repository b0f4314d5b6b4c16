// The modes of `hamming`, on top of a Scanner.

#include <algorithm>
#include <bit>
#include <string_view>

#include "workloads/hamming/disjoint_sets.hpp"
#include "workloads/hamming/scanner.hpp"

namespace gpubatch::hamming {
namespace {

constexpr size_t matches_per_emit = 16 * kib;

/// Scans each step and hands the hits to a mode, which may tighten the limits as it goes.
class Search : public engine::Kernel {
 public:
  Search(const Problem& problem, std::unique_ptr<Scanner> scanner)
      : problem_(problem), scanner_(std::move(scanner)) {}

  void warm_up(const engine::Work& work) final {
    scanner_->load(work);
    std::vector<int> limits(problem_.tile_queries);
    if (problem_.mode == Mode::nearest) scanner_->bound_nearest(1, std::span(limits).first(1));
    limits.assign(limits.size(), Scan::no_limit_met);
    for (const size_t queries : {size_t{1}, problem_.tile_queries}) {
      scanner_->scan({{0, queries}, {0, 1}}, limits, hits_);
    }
  }

  void run(const engine::Work& work) final {
    work_ = &work;
    codes_ = codes_in(work.inputs[0]);
    const bool new_queries = queries_ != codes_in(work.inputs[1]);
    queries_ = codes_in(work.inputs[1]);
    scanner_->load(work);
    if (new_queries) begin_queries();
    if (work.first_step) begin_task();
    for (size_t done = 0; done < codes_.count;) {
      const size_t count = std::min(next_scan_length(), codes_.count - done);
      const auto lead = static_cast<std::int64_t>(codes_.first - queries_.first);
      scan({{0, queries_.count},
            {done, count},
            problem_.within_database() ? lead : Scan::any_order});
      done += count;
    }
    if (work.last_step) end_task();
    flush();
  }

 protected:
  virtual void begin_queries() { limits_.assign(queries_.count, problem_.radius); }
  virtual void begin_task() {}
  virtual size_t next_scan_length() { return SIZE_MAX; }
  virtual void take(std::span<const Hit> hits) = 0;
  [[nodiscard]] virtual bool task_is_settled() const { return false; }
  virtual void end_task() {}

  void emit(size_t query, size_t distance, size_t index) {
    matches_.emplace_back(queries_.first + query, static_cast<std::uint16_t>(distance), index);
    if (matches_.size() == matches_per_emit) flush();
  }

  Problem problem_;
  std::unique_ptr<Scanner> scanner_;
  Range queries_;
  Range codes_;
  std::vector<int> limits_;

 private:
  /// A scan that overflows is dropped whole and done again in halves, so no hit is ever lost. Each
  /// query still meets the codes in rising order.
  void scan(Scan part) {
    Range& queries = part.queries;
    for (; queries.count > 0 && limits_[queries.first] < 0; --queries.count) ++queries.first;
    while (queries.count > 0 && limits_[queries.end() - 1] < 0) --queries.count;
    if (queries.count == 0 || task_is_settled() ||
        !part.in_order(queries.first, part.codes.end() - 1))
      return;
    if (scanner_->scan(part, limits_, hits_)) return take(hits_);

    Range& longer = part.codes.count >= queries.count ? part.codes : queries;
    const Range whole = longer;
    for (const size_t half : {0U, 1U}) {
      longer = even_share(whole, 2, half);
      scan(part);
    }
  }

  void flush() {
    if (!matches_.empty()) work_->emit(matches_);
    matches_.clear();
  }

  const engine::Work* work_ = nullptr;
  std::vector<Hit> hits_;
  std::vector<io::Match> matches_;
};

/// --radius and --pairs.
class RadiusSearch final : public Search {
 public:
  using Search::Search;

 private:
  void take(std::span<const Hit> hits) override {
    for (const Hit& hit : hits) emit(hit.query, hit.distance, codes_.first + hit.code);
  }
};

/// -k. A lane keeps each query's best k so far, from task to task. It meets codes in rising order
/// and ties go to the lower index, so a later code must be strictly nearer than the worst of them.
/// A task emits those of the best that are its own; rank 0 picks the final k.
class NearestSearch final : public Search {
 public:
  using Search::Search;

 private:
  static constexpr unsigned index_bits = 48;

  void begin_queries() override {
    limits_.assign(queries_.count, problem_.bits());
    scanner_->bound_nearest(problem_.k, limits_);
    heaps_.resize(queries_.count * problem_.k);
    heap_sizes_.assign(queries_.count, 0);
    codes_seen_ = 0;
  }

  void begin_task() override { task_start_ = codes_.first; }

  /// Limits stand still during a scan, so scans start short and grow. Each brings about 3k hits.
  size_t next_scan_length() override {
    const size_t length = std::min(std::max(problem_.k, 3 * codes_seen_), problem_.step_codes);
    codes_seen_ += length;
    return length;
  }

  void take(std::span<const Hit> hits) override {
    const size_t k = problem_.k;
    for (const Hit& hit : hits) {
      const std::uint64_t entry =
          std::uint64_t{hit.distance} << index_bits | (codes_.first + hit.code);
      std::uint64_t* heap = &heaps_[hit.query * k];
      size_t& size = heap_sizes_[hit.query];
      if (size == k && entry > heap[0]) continue;
      if (size == k) std::pop_heap(heap, heap + size--);
      heap[size++] = entry;
      std::push_heap(heap, heap + size);
      if (size == k) limits_[hit.query] = static_cast<int>(heap[0] >> index_bits) - 1;
    }
  }

  void end_task() override {
    for (size_t query = 0; query < queries_.count; ++query) {
      for (const std::uint64_t entry : std::span(&heaps_[query * problem_.k], heap_sizes_[query])) {
        const size_t index = entry & ((std::uint64_t{1} << index_bits) - 1);
        if (index >= task_start_) emit(query, entry >> index_bits, index);
      }
    }
  }

  std::vector<std::uint64_t> heaps_;  ///< distance, then index; the worst on top
  std::vector<size_t> heap_sizes_;
  size_t codes_seen_ = 0;
  size_t task_start_ = 0;
};

/// --groups. A task emits only the pairs that join two of its groups, and copies of one query are
/// searched for once, so a crowd of equal codes costs no more than one code.
class GroupSearch final : public Search {
 public:
  using Search::Search;

 private:
  void begin_queries() override {
    const std::vector<char> bytes = scanner_->fetch_queries();
    const auto code = [&](size_t query) {
      return std::string_view(&bytes[query * problem_.code_bytes], problem_.code_bytes);
    };
    constexpr std::uint32_t vacant = UINT32_MAX;
    std::vector table(2 * std::bit_ceil(queries_.count), vacant);
    const size_t mask = table.size() - 1;
    Search::begin_queries();
    copies_.clear();
    for (std::uint32_t query = 0; query < queries_.count; ++query) {
      size_t slot = std::hash<std::string_view>{}(code(query)) & mask;
      while (table[slot] != vacant && code(table[slot]) != code(query)) slot = (slot + 1) & mask;
      if (table[slot] == vacant) {
        table[slot] = query;
      } else {
        copies_.emplace_back(table[slot], query);
        limits_[query] = Scan::no_limit_met;
      }
    }
  }

  /// The members are the queries, and then the task's codes unless those are the same.
  void begin_task() override {
    const bool diagonal = codes_.first == queries_.first;
    member_offset_ = diagonal ? codes_.first : codes_.first - queries_.count;
    groups_ = DisjointSets<std::uint32_t>(queries_.count + (diagonal ? 0 : problem_.task_codes));
    for (const auto& [original, copy] : copies_) {
      groups_.join(original, copy);
      if (diagonal) emit(original, 0, queries_.first + copy);
    }
  }

  void take(std::span<const Hit> hits) override {
    for (const Hit& hit : hits) {
      const size_t index = codes_.first + hit.code;
      if (groups_.join(hit.query, static_cast<std::uint32_t>(index - member_offset_))) {
        emit(hit.query, hit.distance, index);
      }
    }
  }

  [[nodiscard]] bool task_is_settled() const override { return groups_.sets() == 1; }

  std::vector<std::pair<std::uint32_t, std::uint32_t>> copies_;
  DisjointSets<std::uint32_t> groups_;
  size_t member_offset_ = 0;
};

}  // namespace

std::unique_ptr<engine::Kernel> search_with(const Problem& problem,
                                            std::unique_ptr<Scanner> scanner) {
  if (problem.mode == Mode::all) {
    return engine::kernel_from([scanner = std::move(scanner)](const engine::Work& work) {
      scanner->load(work);
      scanner->all_distances(work.outputs[0].as<std::uint16_t>());
    });
  }
  if (problem.mode == Mode::nearest)
    return std::make_unique<NearestSearch>(problem, std::move(scanner));
  if (problem.mode == Mode::groups)
    return std::make_unique<GroupSearch>(problem, std::move(scanner));
  return std::make_unique<RadiusSearch>(problem, std::move(scanner));
}

size_t search_bytes(const Problem& problem) {
  if (problem.mode == Mode::all) return 0;
  size_t per_query = 2 * sizeof(int);
  if (problem.mode == Mode::nearest) per_query += (problem.k + 1) * sizeof(std::uint64_t);
  if (problem.mode == Mode::groups) per_query += problem.code_bytes + 12 * sizeof(std::uint32_t);
  return problem.tile_queries * per_query + problem.hit_capacity() * sizeof(Hit) +
         matches_per_emit * sizeof(io::Match);
}

}  // namespace gpubatch::hamming
