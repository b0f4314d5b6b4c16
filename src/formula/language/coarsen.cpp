// xarray's coarsen(): reductions of blocks of neighbours.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "formula/language/coordinates.hpp"
#include "formula/language/positions.hpp"
#include "formula/language/reductions.hpp"
#include "io/time_axis.hpp"

namespace gpubatch::formula {
namespace {

/// How an axis is cut into blocks, of which the first may start before it and the last end after
/// it.
struct CoarseAxis {
  size_t axis;
  size_t window;
  size_t blocks;
  int64_t start;

  /// The positions that a block has of an axis of that length.
  [[nodiscard]] Range block(size_t number, size_t length) const {
    const int64_t first = start + narrow<int64_t>(number * window);
    const auto within = [&](int64_t it) {
      return std::min(static_cast<size_t>(std::max<int64_t>(it, 0)), length);
    };
    return {within(first), within(first + narrow<int64_t>(window)) - within(first)};
  }
};

/// The means in each block of an array's axis, of that length, which `inner` elements follow.
template <class Number>
std::vector<Number> block_means_of(const std::vector<Number>& numbers, Number missing,
                                   const CoarseAxis& cut, size_t length, size_t inner) {
  std::vector<Number> means(numbers.size() / length * cut.blocks);
  for (size_t i = 0; i < means.size(); ++i) {
    const Range block = cut.block(i / inner % cut.blocks, length);
    const size_t line = i / inner / cut.blocks * length * inner + i % inner;
    Number sum = 0;
    Number count = 0;
    for (size_t at = block.first; at < block.end(); ++at) {
      const Number number = numbers[line + at * inner];
      if (number == missing || std::isnan(static_cast<double>(number))) continue;
      sum += number;
      count += 1;
    }
    means[i] = count > 0 ? sum / count : missing;
  }
  return means;
}

/// Likewise of a coordinate.
io::Axis coarse_coordinate(const io::Axis& fine, const CoarseAxis& cut, size_t length,
                           size_t inner = 1) {
  if (!fine.texts.empty())
    throw InputError(fmt::format("the coordinate {} is text, which has no mean", fine.name));
  io::Axis coarse{.length = fine.length / length * cut.blocks,
                  .name = fine.name,
                  .attributes = fine.attributes};
  if (fine.numbers.empty()) return coarse;
  if (io::time_scale(fine.attributes))
    return io::time_axis_of(
        block_means_of(io::nominal_instants_of(fine), io::no_instant, cut, length, inner), fine);
  std::vector<double> numbers(fine.length);
  for (size_t i = 0; i < fine.length; ++i) numbers[i] = static_cast<double>(fine.number(i));
  const std::vector<double> means = block_means_of(numbers, double{NAN}, cut, length, inner);
  coarse.set_numbers(means);
  if (fine.dtype == DType::float32) {
    std::vector<float> singles(means.size());
    std::ranges::transform(means, singles.begin(),
                           [](double it) { return static_cast<float>(it); });
    coarse.dtype = DType::float32;
    coarse.numbers.assign(reinterpret_cast<const char*>(singles.data()),
                          singles.size() * sizeof(float));
  }
  return coarse;
}

/// Gives one of an array's axes the labels of its blocks, in every coordinate that lies along it.
void coarsen_labels(std::vector<io::Axis>& axes, const CoarseAxis& cut) {
  const std::vector<io::GridCoordinate> grids = io::grid_coordinates(axes);
  const io::Axis fine = axes[cut.axis];
  io::Axis& coarse = axes[cut.axis] = coarse_coordinate(fine, cut, fine.length);
  coarse.omitted = fine.omitted;
  for (const io::Axis& other : fine.auxiliary) {
    if (!other.is_projection)
      coarse.auxiliary.push_back(coarse_coordinate(other, cut, fine.length));
  }
  for (const io::GridCoordinate& grid : grids) {
    if (std::ranges::count(grid.axes, cut.axis) == 0) continue;
    std::vector<io::Axis*> own;
    size_t inner = 1;
    for (const size_t axis : grid.axes) {
      io::drop_coordinate(*own.emplace_back(&axes[axis]), grid.cells.name);
      inner = axis == cut.axis ? 1 : inner * axes[axis].length;
    }
    io::add_coordinate(own, coarse_coordinate(grid.cells, cut, fine.length, inner));
  }
}

class Coarsen final : public Object {
 public:
  explicit Coarsen(const Call& call) : x_(call.builder.unmasked(call.expression, call.self)) {
    const std::string boundary = call.choice("boundary", {"exact", "trim", "pad"});
    const bool starts_left = call.choice("side", {"left", "right"}) == "left";
    static_cast<void>(call.choice("coord_func", {"mean"}));
    std::vector<io::Axis> labels = labels_of_axes(x_);
    for (const auto& [name, written] : call.keywords("dim")) {
      const size_t axis = call.axis_named(*written, name, x_);
      const size_t length = x_.axes[axis].length;
      const int64_t given = call.builder.whole_constant(*written);
      if (given < 1 || std::cmp_greater(given, std::max(length, io::most_coordinates)))
        call.builder.refuse(
            *written, fmt::format("{} is no length for a block of {}, which has {} values", given,
                                  name, length));
      const auto window = static_cast<size_t>(given);
      const size_t blocks = boundary == "pad" ? ceil_div(length, window) : length / window;
      if (blocks == 0 || (boundary == "exact" && length % window != 0)) {
        call.builder.refuse(
            *written,
            fmt::format("{} has {} values, which do not make blocks of {}; give boundary=\"pad\"{}",
                        name, length, window, blocks == 0 ? "" : " or \"trim\""));
      }
      cuts_.push_back(
          {axis, window, blocks,
           starts_left ? 0 : narrow<int64_t>(length) - narrow<int64_t>(blocks * window)});
      call.builder.at(*written, [&] { coarsen_labels(labels, cuts_.back()); });
      fit(call, cuts_.back());
    }
    if (cuts_.empty())
      call.builder.refuse(call.expression, "give the length of a block, as in lat=2");
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      Dimension& own = x_.axes[axis];
      own.labels = std::make_shared<const io::Axis>(std::move(labels[axis]));
      if (std::ranges::count(cuts_, axis, &CoarseAxis::axis) > 0)
        own = {own.length, true, own.labels, "the blocks"};
    }
  }

  [[nodiscard]] std::string class_name() const override { return "Coarsen"; }

  [[nodiscard]] Value reduced(const Call& call) const {
    Reducing how = method_reducing(call, call.expression.text, x_);
    Value blocks = x_;
    blocks.axes.clear();
    for (size_t axis = 0; axis < x_.axes.size(); ++axis) {
      const auto cut = std::ranges::find(cuts_, axis, &CoarseAxis::axis);
      Dimension own = x_.axes[axis];
      if (cut != cuts_.end()) own.length = cut->blocks;
      if (cut != cuts_.end() && axis == 0) {
        // As groups the rows stay rows, however many a block has.
        std::vector<Word> groups(x_.axes[0].length);
        for (size_t row = 0; row < groups.size(); ++row) groups[row] = row / cut->window;
        how.partition = {0, std::make_shared<const std::vector<Word>>(std::move(groups)), own};
        own = {x_.axes[0].length};
      }
      blocks.axes.push_back(own);
      how.axes.push_back(cut != cuts_.end() && axis == 0);
      if (cut == cuts_.end() || axis == 0) continue;
      blocks.axes.push_back({cut->window});
      how.axes.push_back(true);
    }
    blocks.node = call.graph.reshape(x_.node, blocks.lengths());
    return as_method_gives(call, how, reduce(call.builder, call.expression, blocks, how));
  }

 private:
  /// Trims or pads an axis to whole blocks.
  void fit(const Call& call, const CoarseAxis& cut) {
    const size_t length = x_.axes[cut.axis].length;
    Lengths positions(cut.blocks * cut.window, no_position);
    if (positions.size() == length) return;
    for (size_t i = 0; i < positions.size(); ++i) {
      const int64_t at = cut.start + narrow<int64_t>(i);
      if (at >= 0 && std::cmp_less(at, length)) positions[i] = static_cast<size_t>(at);
    }
    x_ = picked_or_filled(call.builder, call.expression, x_, cut.axis, positions,
                          call.builder.constant(double{NAN}));
  }

  Value x_;
  std::vector<CoarseAxis> cuts_;
};

Value coarsened(const Call& call) { return {.object = std::make_shared<const Coarsen>(call)}; }
Value reduce_blocks(const Call& call) { return call.object<Coarsen>().reduced(call); }

const Function coarsen_method({"DataArray.coarsen"},
                              {"self", "dim", "boundary", "side", "coord_func", "**"}, 1, coarsened,
                              true);
const Function block_counts({"Coarsen.count", "Coarsen.any", "Coarsen.all"}, {"self", "keep_attrs"},
                            1, reduce_blocks);
const Function block_means({"Coarsen.mean", "Coarsen.median"},
                           {"self", "keep_attrs", "*", "skipna"}, 1, reduce_blocks);
const Function block_extremes({"Coarsen.min", "Coarsen.max"}, {"self", "keep_attrs", "*", "skipna"},
                              1, reduce_blocks, true);
const Function block_totals({"Coarsen.sum", "Coarsen.prod"},
                            {"self", "keep_attrs", "*", "skipna", "min_count"}, 1, reduce_blocks);
const Function block_spreads({"Coarsen.std", "Coarsen.var"},
                             {"self", "keep_attrs", "*", "skipna", "ddof"}, 1, reduce_blocks);

}  // namespace
}  // namespace gpubatch::formula
