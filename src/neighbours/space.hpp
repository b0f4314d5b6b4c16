#pragma once

#include <vector>

#include "engine/model/job.hpp"
#include "engine/model/pass.hpp"
#include "neighbours/metric.hpp"

namespace gpubatch::neighbours {

/// `blas` is what `best` comes to on all but Hopper GPUs. With `none`, every pair is in float64.
enum class Filter { best, blas, none };

/// How rows of numbers are compared. Only the metric can change a result.
struct Space {
  Metric metric = Metric::l2;
  size_t columns = 0;
  Filter filter = Filter::best;
  /// A point amid the rows, which the filter measures from. Under cosine, amid their directions.
  std::vector<double> centre{};
  double error_scale = 1;  ///< of the filter's bound; less is only for showing that it is needed
};

Option filter_option();

/// From --metric, --filter and the first of `rows`. Collective.
Space space_of(engine::Runner& runner, const io::Source& rows);

/// The message for a fault_at() in that array.
std::string explain_fault(const io::Source& rows, size_t fault);

/// What a row counts for when tasks are sized: it is also held in the filter's type.
size_t task_bytes_of_row(const io::Source& rows);

}  // namespace gpubatch::neighbours
