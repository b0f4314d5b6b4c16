// The search on the CPU: a float32 product of a block, and float64 for the pairs that pass.

#include <algorithm>
#include <atomic>
#include <mutex>
#include <numeric>

#include "core/simd.hpp"
#include "neighbours/cpu/panel.hpp"
#include "neighbours/cpu/unit_rows.hpp"
#include "neighbours/problem.hpp"

namespace gpubatch::neighbours {
namespace {

constexpr size_t block_queries = 512;
constexpr size_t block_rows = 512;

/// Appends the rows that pass.
void sift(const float* products, QueryBound query, const RowBound* bounds, Range rows, float error,
          std::vector<std::uint32_t>& passed) {
  vectorised([=, &passed] {
    const auto any_passes = [=](size_t first, size_t count) {
      const float* own = products + first;
      const RowBound* row = bounds + rows.first + first;
      unsigned passing = 0;
      for (size_t i = 0; i < count; ++i)
        passing += passes(own[i], query, {row[i].inverse_norm, row[i].offset}, error) ? 1U : 0U;
      return passing != 0;
    };
    constexpr size_t run = 64;
    for (size_t first = 0; first < rows.count; first += run) {
      const size_t count = std::min(run, rows.count - first);
      if (!any_passes(first, count)) continue;
      for (size_t i = first; i < first + count; ++i) {
        if (passes(products[i], query, bounds[rows.first + i], error))
          passed.push_back(static_cast<std::uint32_t>(rows.first + i));
      }
    }
  });
}

class CpuScanner final : public search::Scanner {
 public:
  CpuScanner(Problem problem, const engine::KernelSetup& setup)
      : problem_(std::move(problem)),
        error_(
            static_cast<float>(problem_.space.error_scale * float32_error(problem_.space.columns))),
        rows_(problem_.space, setup.scratch, problem_.step_rows),
        queries_(problem_.space, setup.scratch, problem_.tile_queries) {
    const size_t products =
        std::min(block_queries, problem_.tile_queries) * std::min(block_rows, problem_.step_rows);
    for (size_t i = 0; i < setup.threads; ++i)
      workers_.push_back({Panel(problem_.space), setup.scratch.take<float>(products)});
  }

  void load(const engine::Work& work) override {
    threads_ = work.threads;
    *work.fault = std::min(*work.fault, rows_.prepare(work.inputs[0], *threads_));
    stored_queries_ = work.inputs[1];
    if (static_cast<const engine::Slice&>(stored_queries_) == queries_.stored()) return;
    const size_t fault = queries_.prepare(stored_queries_, *threads_);
    if (fault != engine::no_fault)
      *work.fault = std::min(*work.fault, fault + fault_at(problem_.query_fault_offset, {}));
  }

  bool scan(const Scan& scan, std::span<const double> limits, std::vector<Hit>& hits) override {
    hits.clear();
    std::mutex appending;
    std::atomic<bool> fits = true;
    const size_t shares =
        std::min(round_up(ceil_div(scan.queries.count, block_queries), threads_->size()),
                 scan.queries.count);
    const Split row_blocks{scan.rows, block_rows};
    threads_->for_each(shares, [&](size_t share, size_t number) {
      Worker& worker = workers_[number];
      Scan block = scan;
      block.queries = even_share(scan.queries, shares, share);
      for (size_t i = 0; i < row_blocks.parts() && fits; ++i) {
        block.rows = row_blocks[i];
        if (!block.in_order(block.queries.first, block.rows.end() - 1)) continue;
        worker.hits.clear();
        scan_block(block, limits, worker);
        const std::lock_guard lock(appending);
        fits = fits && hits.size() + worker.hits.size() <= problem_.hit_capacity;
        if (fits) hits.insert(hits.end(), worker.hits.begin(), worker.hits.end());
      }
    });
    return fits;
  }

  [[nodiscard]] std::vector<char> fetch_queries() const override {
    const char* bytes = stored_queries_.as<char>();
    return {bytes, bytes + stored_queries_.rows * problem_.query_bytes};
  }

 private:
  struct Worker {
    Panel panel;
    float* products;
    std::vector<std::uint32_t> rows{};
    std::vector<std::uint32_t> overflowed{};  ///< queries that the filter does not help
    std::vector<double> distances{};
    std::vector<double> near{};
    std::vector<Hit> hits{};
  };

  void scan_block(const Scan& block, std::span<const double> limits, Worker& worker) const {
    const bool filters = problem_.space.filter != Filter::none;
    const size_t width = block.rows.count;
    if (filters) {
      cpu::product_of_rows(queries_.part(block.queries), rows_.part(block.rows),
                           {worker.products, block.queries.count, width, width});
    }
    worker.overflowed.clear();
    for (size_t i = 0; i < block.queries.count; ++i) {
      const auto query = static_cast<std::uint32_t>(block.queries.first + i);
      if (limits[query] == Scan::closed) continue;
      worker.rows.clear();
      if (filters) {
        sift(worker.products + i * width, queries_.as_query(query, limits[query]), rows_.bounds(),
             block.rows, error_, worker.rows);
      }
      // A row is quicker to measure when many queries share its panel.
      if (!filters || worker.rows.size() > width / 8) {
        worker.overflowed.push_back(query);
      } else {
        measure(block, {&query, 1}, limits, worker);
      }
    }
    if (worker.overflowed.empty()) return;
    worker.rows.resize(width);
    std::iota(worker.rows.begin(), worker.rows.end(), block.rows.first);
    measure(block, worker.overflowed, limits, worker);
  }

  /// Each of the queries against each of the worker's rows.
  void measure(const Scan& block, std::span<const std::uint32_t> queries,
               std::span<const double> limits, Worker& worker) const {
    const size_t count = worker.rows.size();
    worker.distances.resize(std::max(worker.distances.size(), queries.size() * count));
    const Split panels{{0, count}, Panel::width};
    for (size_t panel = 0; panel < panels.parts(); ++panel) {
      const auto rows = std::span(worker.rows).subspan(panels[panel].first, panels[panel].count);
      const auto distances = worker.panel.measure(stored_queries_, queries, rows_.stored(), rows);
      for (size_t i = 0; i < queries.size(); ++i)
        std::copy_n(distances[i].data(), rows.size(),
                    &worker.distances[i * count + panels[panel].first]);
    }
    for (size_t i = 0; i < queries.size() && count > 0; ++i)
      add_hits(block, queries[i], limits[queries[i]], &worker.distances[i * count], worker);
  }

  /// With -k, only the best: in ordered rows, each would beat a limit from the rows before.
  void add_hits(const Scan& block, std::uint32_t query, double limit, const double* distances,
                Worker& worker) const {
    std::vector<double>& near = worker.near;
    near.clear();
    for (size_t i = 0; problem_.k > 0 && i < worker.rows.size(); ++i) {
      if (distances[i] <= limit && block.wants(query, worker.rows[i])) near.push_back(distances[i]);
    }
    if (near.size() > problem_.k) {
      std::ranges::nth_element(near, near.begin() + static_cast<std::ptrdiff_t>(problem_.k - 1));
      limit = near[problem_.k - 1];
    }
    for (size_t i = 0; i < worker.rows.size(); ++i) {
      if (distances[i] <= limit && block.wants(query, worker.rows[i]))
        worker.hits.push_back({query, worker.rows[i], distances[i]});
    }
  }

  Problem problem_;
  float error_;
  UnitRows rows_;
  UnitRows queries_;
  engine::Operand stored_queries_{};
  std::vector<Worker> workers_;
  ThreadPool* threads_ = nullptr;
};

}  // namespace

KernelMaker cpu_kernels(const Problem& problem) {
  return [problem](const engine::KernelSetup& setup) {
    return search::search_with(problem, std::make_unique<CpuScanner>(problem, setup));
  };
}

}  // namespace gpubatch::neighbours
