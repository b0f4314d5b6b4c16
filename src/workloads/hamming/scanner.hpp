#pragma once

#include <span>
#include <vector>

#include "workloads/hamming/hamming.hpp"

namespace gpubatch::hamming {

/// Queries and codes are numbered within the step.
struct Hit {
  std::uint32_t query;
  std::uint32_t code;
  std::uint32_t distance;
};

/// Asks for the pairs that are no further apart than their query's limit. Every search is this.
struct Scan {
  static constexpr int no_limit_met = -1;  ///< the limit of a query that wants nothing more
  static constexpr std::int64_t any_order = std::int64_t{1} << 62;

  Range queries;
  Range codes;
  /// The first code's index less the first query's, where only pairs with query < code count.
  std::int64_t lead = any_order;

  [[nodiscard]] GPUBATCH_FN bool in_order(size_t query, size_t code) const {
    return static_cast<std::int64_t>(query) < static_cast<std::int64_t>(code) + lead;
  }
};

/// All that differs between the CPU and a GPU.
class Scanner {
 public:
  virtual ~Scanner() = default;

  /// Takes up a step's codes and queries.
  virtual void load(const engine::Work& work) = 0;
  /// Fills `hits`, in any order. Returns false if they are more than Problem::hit_capacity().
  virtual bool scan(const Scan& scan, std::span<const int> limits, std::vector<Hit>& hits) = 0;
  /// May lower each query's limit to a distance within which the step has at least `k` codes.
  virtual void bound_nearest(size_t /*k*/, std::span<int> /*limits*/) {}
  /// Every distance of the step, one row for each query.
  virtual void all_distances(std::uint16_t* distances) = 0;
  /// The step's queries, as they are stored.
  [[nodiscard]] virtual std::vector<char> fetch_queries() const = 0;
};

/// The kernel that runs the problem's mode on `scanner`.
std::unique_ptr<engine::Kernel> search_with(const Problem& problem,
                                            std::unique_ptr<Scanner> scanner);

/// The host memory that such a kernel allocates.
size_t search_bytes(const Problem& problem);

}  // namespace gpubatch::hamming
