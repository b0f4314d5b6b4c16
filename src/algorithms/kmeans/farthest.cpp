#include "algorithms/kmeans/farthest.hpp"

#include <algorithm>
#include <vector>

namespace gpubatch::kmeans {
namespace {

bool is_farther(const FarRow& a, const FarRow& b) {
  return a.square != b.square ? a.square > b.square : a.row > b.row;
}

}  // namespace

void merge_farthest(std::span<FarRow> list, std::span<const FarRow> others) {
  std::vector<FarRow> all(list.begin(), list.end());
  all.insert(all.end(), others.begin(), others.end());
  std::partial_sort_copy(all.begin(), all.end(), list.begin(), list.end(), is_farther);
}

void offer_rows(std::span<FarRow> list, Range rows, const double* squares,
                const std::uint32_t* labels, double least_square) {
  std::vector<FarRow> candidates;
  for (size_t i = 0; i < rows.count; ++i) {
    const FarRow row{squares[i], rows.first + i, labels[i]};
    if (row.square > least_square && is_farther(row, list.back())) candidates.push_back(row);
    if (candidates.size() < list.size() && i + 1 < rows.count) continue;
    merge_farthest(list, candidates);
    candidates.clear();
  }
}

}  // namespace gpubatch::kmeans
