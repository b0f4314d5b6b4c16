// Folds whose tasks own their cells. They write slices of the result, and have no partial.

#include <algorithm>
#include <type_traits>
#include <utility>

#include "core/hash.hpp"
#include "engine/model/intermediate.hpp"
#include "engine/model/runner.hpp"
#include "formula/operators/cells.hpp"
#include "formula/operators/lanes.hpp"

namespace gpubatch::formula {
namespace {

template <class State>
constexpr bool is_of_reals = std::is_same_v<State, Sum> || std::is_same_v<State, Variance>;

/// Where a fold of several steps keeps each cell between them.
struct Between {
  std::byte* states = nullptr;
  double* counts = nullptr;
  bool is_first = true;
  bool is_last = true;
};

template <class State, class Stored>
struct FoldWalker {
  TileCells cells;
  size_t width;  ///< Of a strip: so many cells of one group lie side by side.
  const Stored* values;
  const Word* seconds;
  Word* results;
  bool skips_nan;
  bool divides;
  Divisor divisor;
  Between between;
  Fault fault;

  GPUBATCH_FN void add(State& state, double& count, size_t element) const {
    const Word value = word_from(values[element]);
    if constexpr (is_of_reals<State>) {
      // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself
      const bool is_skipped = skips_nan & (as<double>(value) != as<double>(value));
      state.add(is_skipped ? 0 : value, is_skipped ? 0 : 1);
      count += is_skipped ? 0 : 1;
      if constexpr (std::is_same_v<State, Variance>) state.recentre();
    } else {
      state.add(value, std::is_same_v<State, ArgMax> ? seconds[element] : 0);
    }
  }

  template <size_t Most>
  GPUBATCH_FN void walk(size_t strip, Range lanes) const {
    const size_t first_cell = strip * width + lanes.first;
    const size_t used = Most == 1 ? 1 : lanes.count;
    const Range members = cells.members_of(first_cell);
    const size_t column = cells.columns[cells.column_of(first_cell)];
    // NOLINTBEGIN(modernize-avoid-c-arrays): device code has no std::array
    State states[Most];
    double counts[Most];
    // NOLINTEND(modernize-avoid-c-arrays)
    auto* kept = reinterpret_cast<State*>(between.states);
    for (size_t lane = 0; lane < used; ++lane) {
      states[lane] = between.is_first ? State{} : kept[first_cell + lane];
      counts[lane] = between.is_first ? 0 : between.counts[first_cell + lane];
    }
    for (size_t member = members.first; member < members.end(); ++member) {
      const size_t row = column + cells.row(member);
      for (size_t i = 0; i < cells.folded.count; ++i) {
        const size_t first = row + cells.folded[i];
        for (size_t lane = 0; lane < used; ++lane) add(states[lane], counts[lane], first + lane);
      }
    }
    for (size_t lane = 0; !between.is_last && lane < used; ++lane) {
      kept[first_cell + lane] = states[lane];
      between.counts[first_cell + lane] = counts[lane];
    }
    for (size_t lane = 0; between.is_last && lane < used; ++lane) {
      const Word result = states[lane].result();
      const double freedom = counts[lane] - divisor.ddof;
      results[first_cell + lane] =
          divides ? as<Word>(as<double>(result) / (freedom > 0 ? freedom : divisor.if_not_positive))
                  : result;
      if (states[lane].fails()) fault.report(0);
    }
  }
};

void fold_tile(const CellFold& fold, const TileCells& cells, const TileWork& work,
               Between between) {
  // The first term runs on past the groups' axis where a tile has one position of that.
  const size_t width =
      cells.columns.strides[0] == 1 ? std::min(cells.columns.lengths[0], cells.inner) : 1;
  const auto walk = [&]<class State, class Stored>(State, Stored) {
    walk_lanes(
        work, cells.count() / width, width,
        FoldWalker<State, Stored>{cells, width, work.arguments.front().as<const Stored>(),
                                  work.arguments.back().as<const Word>(), work.result.as<Word>(),
                                  fold.skips_nan, fold.divisor.has_value(),
                                  fold.divisor.value_or(Divisor{}), between, work.fault()});
  };
  const bool of_singles = work.arguments[0].dtype == DType::float32;
  if (of_singles && fold.accumulator == Accumulator::sum) return walk(Sum{}, float{});
  if (of_singles) return walk(Variance{}, float{});
  visit_state(fold.accumulator, [&](auto state) { walk(state, Word{}); });
}

std::string parameters_of(const CellLayout& layout, const CellFold& fold) {
  const Divisor divisor = fold.divisor.value_or(Divisor{});
  return layout.parameters() + text_of_numbers(static_cast<int>(fold.accumulator), fold.skips_nan,
                                               fold.divisor.has_value(), divisor.ddof,
                                               divisor.if_not_positive);
}

DType dtype_of_fold(DType values) { return is_float(values) ? DType::float64 : DType::int64; }

class FoldOfCells final : public CellOperator {
 public:
  FoldOfCells(CellLayout layout, CellFold fold)
      : CellOperator(std::move(layout)), fold_(std::move(fold)) {}

  [[nodiscard]] std::string parameters() const override { return parameters_of(layout_, fold_); }
  void run(const TileWork& work) const override {
    fold_tile(fold_, cells_of(work.result.box, &work), work, {});
  }
  [[nodiscard]] std::string explain(size_t /*code*/) const override { return fold_.complaint; }

 private:
  CellFold fold_;
};

class FoldOfRows final : public PassOperator {
 public:
  FoldOfRows(CellLayout layout, CellFold fold)
      : layout_(std::move(layout)),
        fold_(std::move(fold)),
        width_(elements_in(layout_.domain, 1)),
        columns_(elements_in(layout_.result_shape(), 1)) {}

  [[nodiscard]] std::string parameters() const override { return parameters_of(layout_, fold_); }
  [[nodiscard]] bool goes_by_row(const Graph&, const Node&, size_t) const override { return false; }

  [[nodiscard]] Sources run(engine::Runner& runner, const Sources& arguments) const override {
    const auto result =
        runner.intermediate(dtype_of_fold(arguments[0]->dtype()), Shape(layout_.result_shape()));
    // No bit depends on the steps, and a checkpoint knows only tasks.
    const size_t row_bytes = width_ * sizeof(Word);
    const size_t step_rows =
        std::clamp<size_t>(runner.job.settings.memory.value_or(SIZE_MAX) / 16 / row_bytes, 1,
                           runner.usual_task_items(layout_.domain[0], row_bytes));
    Hasher hasher;
    hasher.add(parameters());
    engine::Pass pass{
        .tasks = layout_.grouping->count(),
        .task = [&](size_t group) { return task_of(group, step_rows, arguments.size()); },
        .kernel = [this](const engine::KernelSetup& setup) { return kernel(setup); },
        .arrays = {result->spec()},
        .largest_inputs = std::vector(arguments.size(), step_rows * width_),
        .keeps_inputs = false,
        .cost = {.operations = static_cast<double>(elements_in(layout_.domain))},
        .explain_fault = [this](size_t) { return fold_.complaint; },
        .kernel_name = "groups",
        .parameters = hasher.value()};
    for (const SharedSource& argument : arguments) pass.sources.push_back(argument.get());
    runner.run(pass);
    return {result};
  }

 private:
  [[nodiscard]] engine::Task task_of(size_t group, size_t step_rows, size_t arguments) const {
    engine::Task task{{}, {engine::Slice::of_rows({group, 1}, columns_)}};
    for (const Range rows : layout_.grouping->runs_of(group, step_rows))
      task.steps.push_back({std::vector(arguments, engine::Slice::of_rows(rows, width_)), rows});
    return task;
  }

  [[nodiscard]] std::unique_ptr<engine::Kernel> kernel(const engine::KernelSetup& setup) const {
    auto* states = setup.scratch.take<std::byte>(columns_ * state_bytes(fold_.accumulator));
    auto* counts = setup.scratch.take<double>(columns_);
    return engine::kernel_from([this, states, counts](const engine::Work& lane) {
      Box tile = engine::whole_box(layout_.domain);
      tile[0] = lane.items;
      TileWork work{{{}, DType::int64, lane.outputs[0].data}, {}, {}, nullptr, lane};
      for (const engine::Operand& input : lane.inputs)
        work.arguments.push_back({tile, input.dtype, const_cast<std::byte*>(input.data)});
      fold_tile(fold_, cells_in_tile(layout_, tile), work,
                {states, counts, lane.first_step, lane.last_step});
    });
  }

  CellLayout layout_;
  CellFold fold_;
  size_t width_;
  size_t columns_;
};

}  // namespace

Id fold_cells(Graph& graph, CellLayout layout, CellFold fold, std::vector<Id> arguments,
              std::string purpose) {
  const DType dtype = dtype_of_fold(graph[arguments[0]].dtype.value());
  Lengths shape = layout.result_shape();
  return graph.add({.op = std::make_shared<FoldOfCells>(std::move(layout), std::move(fold)),
                    .shape = std::move(shape),
                    .arguments = std::move(arguments),
                    .dtype = dtype,
                    .purpose = std::move(purpose)});
}

Id fold_rows_of_groups(Graph& graph, CellLayout layout, CellFold fold, std::vector<Id> arguments,
                       std::string purpose) {
  const DType dtype = dtype_of_fold(graph[arguments[0]].dtype.value());
  const Lengths shape = layout.result_shape();
  const Id made = graph.add({.op = std::make_shared<FoldOfRows>(std::move(layout), std::move(fold)),
                             .arguments = std::move(arguments),
                             .purpose = std::move(purpose)});
  return graph.result(made, 0, shape, dtype);
}

}  // namespace gpubatch::formula
