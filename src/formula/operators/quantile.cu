// Quantiles in one visit. A box's values become keys, with those of each cell side by side, and all
// the quantiles are then selected from those.

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "formula/cpu/select.hpp"
#include "formula/operators/cells.hpp"
#include "formula/operators/lanes.hpp"
#ifdef __CUDACC__
#include "formula/gpu/select.cuh"
#endif

namespace gpubatch::formula {
namespace {

template <class Stored>
using KeyOf = std::conditional_t<std::is_same_v<Stored, float>, std::uint32_t, Word>;

/// Each call takes one element of several neighbouring columns, so that it reads whole cache lines,
/// and neighbouring calls write neighbouring keys.
template <class Stored>
struct KeyWriter {
  static constexpr size_t columns_at_once = 64 / sizeof(Stored);

  TileCells cells;
  size_t column_keys;
  const Stored* values;
  KeyOf<Stored>* keys;

  GPUBATCH_FN void operator()(size_t index) const {
    const size_t first = index / column_keys * columns_at_once;
    const size_t key = index % column_keys;
    const size_t folded = cells.folded.count;
    const Stored* row = values + (folded == 1 ? cells.row(cells.members.first + key)
                                              : cells.row(cells.members.first + key / folded) +
                                                    cells.folded[key % folded]);
    const size_t left = cells.columns.count - first;
    const size_t end = first + (left < columns_at_once ? left : columns_at_once);
    for (size_t column = first; column < end; ++column) {
      const Stored value = row[cells.columns[column]];
      const Word ordered = sizeof(Stored) == 4 ? single_key(value) : real_key(value);
      // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself
      keys[column * column_keys + key] = static_cast<KeyOf<Stored>>(value == value ? ordered : 0);
    }
  }
};

/// Those keys as select_on_cpu() and select_on_gpu() take them.
template <class Stored>
struct KeysOfTile {
  using Key = KeyOf<Stored>;

  TileCells cells;
  Key* keys;
  Word* results;
  size_t quantiles;
  size_t inner;  ///< The cells after the axis of the quantiles.
  bool skips_nan;

  GPUBATCH_FN CellKeys<Key> operator[](size_t cell) const {
    const Range own = cells.members_of(cell);
    const size_t before =
        cells.column_of(cell) * cells.members.count + own.first - cells.members.first;
    return {keys + before * cells.folded.count, own.count * cells.folded.count};
  }
  GPUBATCH_FN void deliver(size_t cell, size_t quantile, Word value, bool has_nan) const {
    const size_t place =
        quantiles == 1 ? cell : (cell / inner * quantiles + quantile) * inner + cell % inner;
    results[place] = has_nan && !skips_nan ? nan_word : value;
  }
};

class QuantilesOfCells final : public CellOperator {
 public:
  QuantilesOfCells(CellLayout layout, std::vector<Quantile> quantiles, bool skips_nan,
                   std::optional<size_t> new_axis)
      : CellOperator(std::move(layout)),
        quantiles_(std::move(quantiles)),
        skips_nan_(skips_nan),
        new_axis_(new_axis) {}

  [[nodiscard]] std::string parameters() const override {
    std::string text =
        CellOperator::parameters() + text_of_numbers(skips_nan_, new_axis_.value_or(SIZE_MAX));
    for (const Quantile& it : quantiles_)
      text += text_of_numbers(it.fraction, it.is_median, static_cast<int>(it.method));
    return text;
  }

  [[nodiscard]] Lengths with_quantiles(Lengths lengths) const {
    if (new_axis_) lengths.insert(lengths.begin() + narrow<int>(*new_axis_), quantiles_.size());
    return lengths;
  }

  [[nodiscard]] Lengths grain() const override { return with_quantiles(CellOperator::grain()); }
  [[nodiscard]] Box needs(size_t argument, const Box& box) const override {
    return CellOperator::needs(argument, without_quantiles(box));
  }
  [[nodiscard]] size_t scratch_bytes(const Box& box) const override {
    const TileCells cells = cells_of(without_quantiles(box), nullptr);
    return cells.columns.count * cells.members.count * cells.folded.count *
           (quantiles_[0].of_singles ? sizeof(float) : sizeof(double));
  }

  void run(const TileWork& work) const override {
    quantiles_[0].of_singles ? select<float>(work) : select<double>(work);
  }

 private:
  [[nodiscard]] Box without_quantiles(Box box) const {
    if (new_axis_) box.erase(box.begin() + narrow<int>(*new_axis_));
    return box;
  }

  template <class Stored>
  void select(const TileWork& work) const {
    const Box box = without_quantiles(work.result.box);
    const TileCells cells = cells_of(box, &work);
    auto* keys = reinterpret_cast<KeyOf<Stored>*>(work.scratch);
    const size_t column_keys = cells.members.count * cells.folded.count;
    work.for_each(
        ceil_div(cells.columns.count, KeyWriter<Stored>::columns_at_once) * column_keys,
        KeyWriter<Stored>{cells, column_keys, work.arguments[0].as<const Stored>(), keys});

    const KeysOfTile<Stored> all{cells,
                                 keys,
                                 work.result.as<Word>(),
                                 quantiles_.size(),
                                 elements_in(engine::lengths_of(box), new_axis_.value_or(0)),
                                 skips_nan_};
#ifdef __CUDACC__
    if (work.on_gpu()) {
      return select_on_gpu(all, cells.count(), ceil_div(column_keys, cells.groups), quantiles_,
                           *work.lane.launcher.stream);
    }
#endif
    work.for_each_range(cells.count(), [&](Range range) { select_on_cpu(all, range, quantiles_); });
  }

  std::vector<Quantile> quantiles_;
  bool skips_nan_;
  std::optional<size_t> new_axis_;
};

}  // namespace

Id quantiles_of_cells(Graph& graph, CellLayout layout, Id values, std::vector<Quantile> quantiles,
                      bool skips_nan, std::optional<size_t> new_axis, std::string purpose) {
  const Lengths cells = layout.result_shape();
  const auto op = std::make_shared<QuantilesOfCells>(std::move(layout), std::move(quantiles),
                                                     skips_nan, new_axis);
  return graph.add({.op = op,
                    .shape = op->with_quantiles(cells),
                    .arguments = {values},
                    .dtype = DType::float64,
                    .purpose = std::move(purpose)});
}

}  // namespace gpubatch::formula
