#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "engine/model/kernel.hpp"
#include "search/problem.hpp"

namespace gpubatch::search {

/// Queries and rows are numbered within the step.
struct Hit {
  std::uint32_t query;
  std::uint32_t row;
  double distance;
};

/// Asks for the pairs that are no further apart than their query's limit. Every search is this.
struct Scan {
  static constexpr double no_limit = HUGE_VAL;
  static constexpr double closed = -HUGE_VAL;  ///< the limit of a query that wants nothing more
  static constexpr std::int64_t unrelated = std::int64_t{1} << 62;

  Range queries;
  Range rows;
  /// Where the queries are rows too: the step's first row's index less its first query's.
  std::int64_t lead = unrelated;
  bool triangular = false;

  /// All of a step.
  static Scan of(const Problem& problem, const engine::Work& work) {
    const Range rows = rows_in(work.inputs[0]);
    const Range queries = rows_in(work.inputs[1]);
    const bool related = problem.is_triangular() || problem.skips_self;
    return {{0, queries.count},
            {0, rows.count},
            related ? static_cast<std::int64_t>(rows.first - queries.first) : unrelated,
            problem.is_triangular()};
  }

  /// False if neither that row nor any before it is for the query.
  [[nodiscard]] GPUBATCH_FN bool in_order(size_t query, size_t row) const {
    return !triangular || static_cast<std::int64_t>(query) < static_cast<std::int64_t>(row) + lead;
  }
  [[nodiscard]] GPUBATCH_FN bool wants(size_t query, size_t row) const {
    return in_order(query, row) &&
           static_cast<std::int64_t>(query) != static_cast<std::int64_t>(row) + lead;
  }
};

/// All that differs between one distance and another, and between the CPU and a GPU.
class Scanner {
 public:
  virtual ~Scanner() = default;

  /// Takes up a step's rows and queries.
  virtual void load(const engine::Work& work) = 0;
  /// On a GPU: loads the code of every scan, with inputs of zeros.
  virtual void warm_up(const engine::Work& /*work*/) {}
  /// Fills `hits`, in any order. Returns false if they are more than Problem::hit_capacity. For
  /// groups, it may leave out a pair that its other hits connect. It may give a query as its own
  /// hit.
  virtual bool scan(const Scan& scan, std::span<const double> limits, std::vector<Hit>& hits) = 0;
  /// May lower each query's limit to a distance within which the step's first rows include at least
  /// `k`. Gives how many rows it looked at.
  virtual size_t bound_nearest(size_t /*k*/, std::span<double> /*limits*/) { return 0; }

  /// Whether it is worth the time to look for queries that are copies of others.
  [[nodiscard]] virtual bool expects_copies() const { return true; }
  /// The step's queries, as they are stored.
  [[nodiscard]] virtual std::vector<char> fetch_queries() const = 0;
};

/// The kernel that runs the problem's mode on `scanner`.
std::unique_ptr<engine::Kernel> search_with(const Problem& problem,
                                            std::unique_ptr<Scanner> scanner);

/// The host memory that such a kernel allocates.
size_t search_bytes(const Problem& problem);

}  // namespace gpubatch::search
