#pragma once

#include <cmath>
#include <span>
#include <string>

#include "algorithms/kmeans/passes.hpp"

namespace gpubatch::kmeans {

/// What a pass has shown, and what the update after it has done. Checkpoints store its bytes.
struct Report {
  double inertia = 0;
  size_t empty_clusters = 0;
  double shift = HUGE_VAL;  ///< of all the centres, squared
  double variance = 0;      ///< the mean of the columns'
  double marks = NAN;
  bool has_same_labels = false;  ///< as the pass before
};

Report report_of(const Sums<const double>& sums, Metric metric);

/// Whether a cluster is empty, and some row lies off its centre and so could fill it.
bool has_clusters_to_move(const Report& report, const Passes& passes);

/// One step of Lloyd's algorithm. `before` is the report of the last. Collective.
Report iterate_once(Passes& passes, std::span<double> centres, const Report& before,
                    std::string title, ThreadPool& threads);

}  // namespace gpubatch::kmeans
