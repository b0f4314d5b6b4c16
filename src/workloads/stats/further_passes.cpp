#include "workloads/stats/further_passes.hpp"

#include <cmath>

#include "formula/evaluator.hpp"
#include "formula/language/cell_planner.hpp"

namespace gpubatch::stats {
namespace {

using formula::Accumulator, formula::as, formula::Id, formula::Op, formula::Quantile,
    formula::top_bit;

/// A graph over one array, whose reductions are of each column or of the whole.
struct Columns {
  Columns(engine::Runner& runner, const io::Source& x, bool per_column)
      : evaluator(runner, graph, {&x}), reduced{x.shape().with_rows(x.shape().rows()).axes(), {}} {
    reduced.axes.assign(reduced.domain.size(), !per_column);
    reduced.axes[0] = true;
    values = graph.reshape(graph.input(0, x.shape().axes(), x.dtype()), reduced.domain);
    if (x.dtype() == DType::boolean) {
      values = graph.choose(values, graph.real(1), graph.real(0));
    } else if (!is_float(x.dtype())) {
      values = graph.apply(x.dtype() == DType::uint64 ? Op::real_of_unsigned : Op::real_of_whole,
                           values);
    }
  }

  Id is_number(Id reals) { return graph.apply(Op::equal, reals, reals); }
  /// Gives `words` where `reals` are not NaN, and elsewhere 0, which no reduction counts.
  Id unless_nan(Id reals, Id words) {
    return graph.choose(is_number(reals), words, graph.whole(0));
  }
  Id fold(Accumulator accumulator, Id first, std::optional<Id> second = {}) {
    return graph.fold(accumulator, {first, second.value_or(first)}, reduced, "rescaled statistics");
  }

  formula::Graph graph;
  formula::Evaluator evaluator;
  formula::Reduced reduced;
  Id values = 0;  // The elements as float64.
};

/// Gives one node for all the quantiles, if tasks that hold whole columns are the quicker way.
std::vector<Id> in_one_visit(Columns& columns, const std::vector<Quantile>& wanted) {
  const formula::Formula no_text;
  const formula::Context context{
      .may_own_cells = !columns.evaluator.resumes_old_plan(),
      .on_gpu = columns.evaluator.runner().job.backend == engine::Backend::gpu};
  formula::Builder builder(no_text, context, columns.graph);
  formula::CellPlanner planner(builder, {columns.reduced.domain, columns.reduced.axes}, nullptr,
                               "quantiles");
  const std::optional<Id> all = planner.quantiles(columns.values, wanted, true, 0);
  return all ? std::vector{columns.graph.store(*all)} : std::vector<Id>{};
}

/// Gives a node for each quantile, which passes close in on by counting.
std::vector<Id> by_counting(Columns& columns, const std::vector<Quantile>& wanted, DType dtype) {
  formula::Graph& graph = columns.graph;
  const Id key =
      graph.apply(wanted[0].of_singles ? Op::key_of_single : Op::key_of_real, columns.values);
  Id counts = columns.is_number(columns.values);
  // Stored checkpoints hash these very instructions.
  if (is_float(dtype)) counts = graph.apply(Op::bitwise_and, counts, counts);
  const Id keys = graph.choose(counts, key, graph.whole(0));
  std::vector<Id> nodes;
  nodes.reserve(wanted.size());
  for (const Quantile& quantile : wanted)
    nodes.push_back(graph.select(quantile, {keys}, columns.reduced, "quantiles"));
  return nodes;
}

}  // namespace

std::vector<double> quantiles_of(engine::Runner& runner, const io::Source& x,
                                 std::span<const double> fractions, bool per_column) {
  if (fractions.empty()) return {};
  const bool fit_float32 = size_of(x.dtype()) <= (is_float(x.dtype()) ? 4U : 2U);
  std::vector<Quantile> wanted;
  for (const double fraction : fractions) wanted.push_back({fraction, false, fit_float32});
  Columns columns(runner, x, per_column);
  std::vector<Id> nodes = in_one_visit(columns, wanted);
  if (nodes.empty()) nodes = by_counting(columns, wanted, x.dtype());
  // Stored checkpoints have the last fraction first.
  columns.evaluator.finish({nodes.rbegin(), nodes.rend()}, {}, {}, false);

  std::vector<double> quantiles;
  for (const Id node : nodes) {
    const formula::Table table = columns.evaluator.table_of(node);
    for (const formula::Word word : *table) quantiles.push_back(as<double>(word));
  }
  return quantiles;
}

std::vector<Rescaled> with_rescaling(engine::Runner& runner, const io::Source& x, size_t ddof,
                                     bool per_column) {
  Columns columns(runner, x, per_column);
  formula::Graph& graph = columns.graph;
  const Id sizes = graph.apply(Op::bitwise_and, columns.values, graph.constant(~top_bit));
  Id scale = columns.fold(Accumulator::max,
                          columns.unless_nan(sizes, graph.apply(Op::key_of_real, sizes)));
  for (const Op op : {Op::real_of_key, Op::log2, Op::round_down}) scale = graph.apply(op, scale);
  scale = graph.apply(Op::bitwise_xor, scale, graph.constant(top_bit));
  scale = graph.apply(Op::maximum, scale, graph.real(-1000));
  scale = graph.apply(Op::exp2, graph.apply(Op::minimum, scale, graph.real(1000)));

  const Id scaled = graph.apply(Op::multiply, columns.values, scale);
  const Id sum = columns.fold(Accumulator::sum, columns.unless_nan(scaled, scaled));
  const Id squares = columns.fold(Accumulator::variance, scaled, columns.is_number(scaled));
  const Id count = columns.fold(Accumulator::count, columns.is_number(scaled));
  columns.evaluator.finish({sum, squares, count}, {}, {}, false);

  const formula::Table scales = columns.evaluator.table_of(scale);
  std::vector<Rescaled> results;
  for (size_t column = 0; column < scales->size(); ++column) {
    const auto word_of = [&](Id total) { return columns.evaluator.finished(total)->at(column); };
    const auto factor = as<double>((*scales)[column]);
    const double variance = word_of(count) > ddof ? as<double>(word_of(squares)) /
                                                        static_cast<double>(word_of(count) - ddof)
                                                  : NAN;
    results.push_back({as<double>(word_of(sum)) / factor, variance / factor / factor,
                       std::sqrt(variance) / factor});
  }
  return results;
}

}  // namespace gpubatch::stats
