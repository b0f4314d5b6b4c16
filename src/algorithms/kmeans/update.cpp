#include "algorithms/kmeans/update.hpp"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "algorithms/kmeans/start.hpp"

namespace gpubatch::kmeans {
namespace {

/// Moves each centre to the mean of its rows. The variance comes from the same sums: the squares
/// about the old centres, less those of the means about them, plus those of the means about theirs.
Report update(const Passes& passes, const Sums<const double>& sums, std::span<double> centres,
              ThreadPool& threads) {
  const size_t columns = sums.columns;
  struct Block {
    double shift = 0;
    double squares = 0;
    std::vector<double> total;
  };
  const Split clusters{{0, sums.k}, std::max(ceil_div(sums.k, 64), ceil_div(64 * kib, columns))};
  std::vector<Block> blocks(clusters.parts(), {.total = std::vector<double>(columns)});
  threads.for_each(blocks.size(), [&](size_t number, size_t) {
    Block& block = blocks[number];
    std::vector<double> mean(columns);
    for (size_t cluster = clusters[number].first; cluster < clusters[number].end(); ++cluster) {
      const double size = sums.size(cluster);
      if (size == 0) continue;
      const std::span centre = centres.subspan(cluster * columns, columns);
      for (size_t i = 0; i < columns; ++i) {
        const double move = sums.of(cluster)[i] / size;
        mean[i] = centre[i] + move;
        const double offset = mean[i] - passes.space.centre[i];
        block.squares += size * (offset * offset - move * move);
        block.total[i] += size * offset;
      }
      if (passes.space.metric == Metric::cosine && !normalise(mean)) continue;
      for (size_t i = 0; i < columns; ++i)
        block.shift += (mean[i] - centre[i]) * (mean[i] - centre[i]);
      std::ranges::copy(mean, centre.begin());
    }
  });

  Report report = report_of(sums, passes.space.metric);
  Block all{0, sums.squares(), std::vector<double>(columns)};
  for (const Block& block : blocks) {
    all.shift += block.shift;
    all.squares += block.squares;
    std::ranges::transform(all.total, block.total, all.total.begin(), std::plus{});
  }
  const auto rows = static_cast<double>(passes.input.shape().rows());
  for (const double total : all.total) all.squares -= total / rows * total;
  report.shift = all.shift;
  report.marks = sums.marks();
  report.variance = std::max(all.squares, 0.0) / rows / static_cast<double>(columns);
  return report;
}

/// The update, with scikit-learn's rule for empty clusters: each takes one of the farthest rows
/// from that row's own cluster. One that thus loses its last row goes where the largest is, to be
/// moved in its turn.
Report update_with_moves(const Passes& passes, const Sums<double>& sums,
                         std::span<const FarRow> farthest, std::span<double> centres,
                         ThreadPool& threads) {
  const size_t columns = sums.columns;
  const auto centre_of = [&](size_t cluster) {
    return centres.subspan(cluster * columns, columns);
  };
  const Sums<const double> read_only{sums.numbers, sums.k, columns};
  const Report found = report_of(read_only, passes.space.metric);
  std::vector<size_t> empty;
  for (size_t cluster = 0; cluster < sums.k; ++cluster) {
    if (sums.size(cluster) == 0) empty.push_back(cluster);
  }

  double jumps = 0;
  std::vector<double> row(columns);
  for (size_t number = 0; number < farthest.size(); ++number) {
    const FarRow& far = farthest[number];
    const std::span centre = centre_of(empty[number]);
    read_centres(passes.input, far.row, passes.space.metric, row);
    for (size_t i = 0; i < columns; ++i) {
      sums.of(far.label)[i] -= row[i] - centre_of(far.label)[i];
      jumps += (row[i] - centre[i]) * (row[i] - centre[i]);
    }
    std::ranges::copy(row, centre.begin());
    sums.squares() -= far.square;
    sums.size(far.label) -= 1;
    sums.size(empty[number]) = 1;
  }

  Report report = update(passes, read_only, centres, threads);
  report.inertia = found.inertia;
  report.shift += jumps;
  const double* sizes = &sums.size(0);
  const auto largest = static_cast<size_t>(std::max_element(sizes, sizes + sums.k) - sizes);
  for (const FarRow& far : farthest) {
    if (sums.size(far.label) > 0) continue;
    std::ranges::copy(centre_of(largest), centre_of(far.label).begin());
    report.shift = HUGE_VAL;
  }
  return report;
}

}  // namespace

Report report_of(const Sums<const double>& sums, Metric metric) {
  if (!std::isfinite(sums.squares()))
    throw InputError("the inertia overflows float64; scale the values");
  // Between unit vectors, 1 - cos is half the squared distance.
  Report report{.inertia = sums.squares() / (metric == Metric::cosine ? 2 : 1)};
  for (size_t i = 0; i < sums.k; ++i) report.empty_clusters += sums.size(i) == 0 ? 1U : 0U;
  return report;
}

bool has_clusters_to_move(const Report& report, const Passes& passes) {
  return report.empty_clusters > 0 && report.inertia > least_square(passes.space) / 2;
}

Report iterate_once(Passes& passes, std::span<double> centres, const Report& before,
                    std::string title, ThreadPool& threads) {
  engine::Runner& runner = passes.runner;
  Report report;
  const auto from_root = [&](const std::function<void()>& work) {
    runner.from_root(std::as_writable_bytes(centres), work);
    runner.broadcast(std::span(&report, 1));
  };
  const Sums<const double> sums = passes.sum(centres, std::move(title));
  const auto plain_update = [&](const Sums<const double>& of) {
    report = update(passes, of, centres, threads);
    report.has_same_labels = report.marks == before.marks;
  };
  std::vector<double> kept;  // since the next pass frees the sums
  from_root([&] {
    report = report_of(sums, passes.space.metric);
    if (!has_clusters_to_move(report, passes)) return plain_update(sums);
    kept.assign(sums.numbers, sums.of(sums.k));
  });
  if (!has_clusters_to_move(report, passes)) return report;

  const std::span<const FarRow> farthest = passes.farthest(centres, report.empty_clusters);
  from_root([&] {
    if (farthest.empty()) return plain_update({kept.data(), sums.k, sums.columns});
    report =
        update_with_moves(passes, {kept.data(), sums.k, sums.columns}, farthest, centres, threads);
  });
  return report;
}

}  // namespace gpubatch::kmeans
