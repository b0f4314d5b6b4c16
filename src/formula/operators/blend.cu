#include "formula/operators/blend.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "core/hash.hpp"
#include "formula/tile_operator.hpp"

namespace gpubatch::formula {
namespace {

/// Makes a run of neighbouring elements of the result. A GPU's runs have one.
template <class Stored>
struct BlendRun {
  const Stored* from;
  double* to;
  const Word* positions;  ///< From those of the box's first position on.
  const Word* weights;
  size_t taps;
  size_t first_read;
  Lines read, written;
  size_t run;  ///< One element, the lines' stride, or where that is 1 a whole line.

  GPUBATCH_FN void operator()(size_t index) const {
    const size_t first = index * run;
    const size_t row = first / written.stride;
    const size_t tap = row % written.length * taps;
    const Stored* line =
        from + row / written.length * read.length * read.stride + (first - row * written.stride);
    if (written.stride == 1) {
      for (size_t i = 0; i < run; ++i) add_up(line, tap + i * taps, to + first + i, 1);
    } else {
      add_up(line, tap, to + first, run);
    }
  }

  GPUBATCH_FN void add_up(const Stored* line, size_t tap, double* sums, size_t count) const {
    for (size_t k = 0; k < taps; ++k) {
      const Stored* values = line + (positions[tap + k] - first_read) * read.stride;
      const auto weight = as<double>(weights[tap + k]);
      for (size_t i = 0; i < count; ++i)
        sums[i] = (k == 0 ? 0 : sums[i]) + weight * static_cast<double>(values[i]);
    }
  }
};

class Blend final : public TileOperator {
 public:
  Blend(size_t axis, const Taps& taps) : axis_(axis), taps_(taps.per_position) {
    std::vector<Word> weights(taps.weights.size());
    std::ranges::transform(taps.weights, weights.begin(), [](double it) { return as<Word>(it); });
    positions_ =
        std::make_shared<const std::vector<Word>>(taps.positions.begin(), taps.positions.end());
    weights_ = std::make_shared<const std::vector<Word>>(std::move(weights));
  }

  [[nodiscard]] std::string parameters() const override {
    Hasher hasher;
    for (const Table& table : tables()) hasher.add(std::as_bytes(std::span(*table)));
    return std::to_string(axis_) + ' ' + std::to_string(hasher.value());
  }
  [[nodiscard]] std::optional<Carried> carried(const Graph&, const Node&, size_t axis,
                                               size_t) const override {
    return axis == axis_ ? std::nullopt : std::optional(Carried{{axis}});
  }
  [[nodiscard]] Box needs(size_t /*argument*/, const Box& box) const override {
    const auto own =
        std::span(*positions_).subspan(box[axis_].first * taps_, box[axis_].count * taps_);
    const auto ends = std::minmax_element(own.begin(), own.end());
    Box needed = box;
    needed[axis_] = own.empty() ? Range{} : Range{*ends.first, *ends.second - *ends.first + 1};
    return needed;
  }
  [[nodiscard]] std::vector<Table> tables() const override { return {positions_, weights_}; }

  void run(const TileWork& work) const override {
    if (work.arguments[0].dtype == DType::float32) return run_on<float>(work);
    run_on<double>(work);
  }

 private:
  template <class Stored>
  void run_on(const TileWork& work) const {
    const BoxTile& x = work.arguments[0];
    const BoxTile& y = work.result;
    const Lines written(y.box, axis_);
    const size_t skipped = y.box[axis_].first * taps_;
    const size_t run = work.on_gpu() ? 1 : written.stride > 1 ? written.stride : written.length;
    work.for_each(y.size() / run,
                  BlendRun<Stored>{x.as<Stored>(), y.as<double>(), work.tables[0] + skipped,
                                   work.tables[1] + skipped, taps_, x.box[axis_].first,
                                   Lines(x.box, axis_), written, run});
  }

  size_t axis_;
  size_t taps_;
  Table positions_;
  Table weights_;
};

}  // namespace

Id blend(Graph& graph, Id source, size_t axis, const Taps& taps, std::string purpose) {
  Lengths shape = graph[source].shape;
  shape[axis] = taps.positions.size() / taps.per_position;
  if (graph[source].dtype != DType::float32) source = graph.retyped(source, DType::float64);
  return graph.add({.op = std::make_shared<Blend>(axis, taps),
                    .shape = std::move(shape),
                    .arguments = {source},
                    .dtype = DType::float64,
                    .purpose = std::move(purpose)});
}

}  // namespace gpubatch::formula
