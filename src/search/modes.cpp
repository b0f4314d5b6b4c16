// Top-k, radius and groups, on top of a Scanner.

#include <algorithm>
#include <bit>
#include <functional>
#include <string_view>
#include <utility>

#include "search/disjoint_sets.hpp"
#include "search/emitter.hpp"
#include "search/nearest_so_far.hpp"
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
      end_queries();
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
  virtual void end_queries() {}
  virtual void begin_task() {}
  virtual size_t next_scan_length() { return SIZE_MAX; }
  virtual void update_limits(const Scan& /*part*/) {}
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
    update_limits(part);
    Range& queries = part.queries;
    for (; queries.count > 0 && limits_[queries.first] == Scan::closed; --queries.count)
      ++queries.first;
    while (queries.count > 0 && limits_[queries.end() - 1] == Scan::closed) --queries.count;
    if (queries.count == 0 || task_is_settled() ||
        !part.in_order(queries.first, part.rows.end() - 1))
      return;
    if (scanner_->scan(part, limits_, hits_)) {
      if (problem_.skips_self)
        std::erase_if(hits_, [&](const Hit& hit) { return !part.wants(hit.query, hit.row); });
      return take(hits_);
    }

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

/// -k. A tile's neighbours are emitted when its last lane leaves it, or the round ends.
class NearestSearch final : public Search {
 public:
  using Search::Search;

  void end_round() override {
    if (nearest_) emit_gains(*nearest_);
  }

 private:
  void end_queries() override {
    if (!nearest_) return;
    if (const auto closed = problem_.open_tiles->leave(std::move(nearest_), queries_))
      emit_gains(*closed);
  }

  void begin_queries() override {
    limits_.assign(queries_.count, Scan::no_limit);
    nearest_ = problem_.open_tiles->join(problem_, queries_);
    nearest_->begin_with(*scanner_);
    scan_length_ = 0;
  }

  size_t next_scan_length() override {
    return scan_length_ = nearest_->next_scan_length(scan_length_);
  }

  void update_limits(const Scan& part) override {
    nearest_->give_limits(part.queries, rows_.first + part.rows.first, limits_);
  }

  void take(std::span<const Hit> hits) override { nearest_->take(hits, rows_); }

  void emit_gains(NearestSoFar& nearest) {
    nearest.emit_gains(std::bind_front(&NearestSearch::emit, this));
    emitter_.flush();
  }

  std::shared_ptr<NearestSoFar> nearest_;
  size_t scan_length_ = 0;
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
  if (problem.mode == Mode::nearest) per_query += NearestSoFar::bytes_per_query(problem.k);
  if (problem.mode == Mode::groups) per_query += problem.query_bytes + 12 * sizeof(std::uint32_t);
  return problem.tile_queries * per_query + problem.hit_capacity * sizeof(Hit) +
         Emitter::batch_size * sizeof(io::Match);
}

}  // namespace gpubatch::search
