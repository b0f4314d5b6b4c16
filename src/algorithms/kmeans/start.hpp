#pragma once

#include "algorithms/kmeans/passes.hpp"

// The first centres, on every rank. Both are collective.
namespace gpubatch::kmeans {

/// Reads rows as centres, and refuses what a pass would refuse.
void read_centres(const io::Source& array, size_t first_row, Metric metric,
                  std::span<double> centres);

std::vector<double> given_centres(Passes& passes, const io::Source& given);

/// Greedy k-means++, with a pass for many centres and not for each.
std::vector<double> seeded_centres(Passes& passes, std::uint64_t seed);

}  // namespace gpubatch::kmeans
