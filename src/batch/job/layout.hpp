#pragma once

#include <map>
#include <vector>

#include "core/arithmetic.hpp"

namespace gpubatch::batch {

struct Job;

/// Points, or packs of them, that ask for the same resources and are one job array. Each is a job
/// to the scheduler, and has a folder named by its number.
struct Part {
  size_t first = 0;
  size_t count = 0;
  /// A number less this is its index in the array.
  size_t offset = 0;
  /// With an offset, how many of a number's last digits are the index.
  size_t index_digits = 0;

  [[nodiscard]] size_t last() const { return first + count - 1; }
};

/// How points are dealt to a scheduler's jobs.
struct Layout {
  std::vector<Part> parts;
  /// The points of each pack, by its number. Empty unless the job is packed.
  std::map<size_t, std::vector<size_t>> packs;
  /// The most jobs of one array that run at once, or 0.
  size_t max_parallel = 0;

  [[nodiscard]] std::vector<size_t> points_of(size_t number) const {
    return packs.empty() ? std::vector{number} : packs.at(number);
  }
};

/// Of `points`, which rise. Packs are numbered from `first_pack`.
Layout lay_out(const Job& job, const std::vector<size_t>& points, size_t first_pack);

}  // namespace gpubatch::batch
