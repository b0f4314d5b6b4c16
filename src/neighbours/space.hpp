#pragma once

#include <string>
#include <vector>

#include "engine/model/pass.hpp"
#include "neighbours/metric.hpp"

namespace gpubatch::engine {
class Runner;
}

namespace gpubatch::neighbours {

/// `blas` is what `best` comes to on all but Hopper GPUs. With `none`, every pair is in float64.
enum class Filter { best, blas, none };

/// How rows of numbers are compared. Only the metric can change a result.
struct Distance {
  Metric metric = Metric::l2;
  Filter filter = Filter::best;
};

/// These two are in the order of their enums.
inline std::vector<std::string> metric_names() { return {"l2", "cosine", "dot"}; }
inline std::vector<std::string> filter_names() { return {"best", "blas", "none"}; }
/// Each name must be in its list.
Distance distance_named(const std::string& metric, const std::string& filter);

/// A Distance, fitted to some rows.
struct Space {
  Metric metric = Metric::l2;
  size_t columns = 0;
  Filter filter = Filter::best;
  /// A point amid the rows, which the filter measures from. Under cosine, amid their directions.
  std::vector<double> centre{};
  double error_scale = 1;  ///< of the filter's bound; less is only for showing that it is needed
};

/// Reads the first of `rows`. Collective.
Space space_of(engine::Runner& runner, const io::Source& rows, Distance distance);

/// The message for a fault_at() in that array.
std::string explain_fault(const io::Source& rows, size_t fault);

/// What a row counts for when tasks are sized: it is also held in the filter's type.
size_t task_bytes_of_row(const io::Source& rows);

}  // namespace gpubatch::neighbours
