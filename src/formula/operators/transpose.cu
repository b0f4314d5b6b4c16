#include "formula/operators/transpose.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>

#include "formula/tile_operator.hpp"

namespace gpubatch::formula {
namespace {

/// An axis of a tile, with its stride in the tile that is read and in the one that is written.
struct MovedAxis {
  size_t length = 1;
  size_t from = 0;
  size_t to = 0;
};

/// Moves a square of the two axes along which those tiles are contiguous.
template <class Element>
struct MoveSquare {
  static constexpr size_t cpu_side = 32;
  /// An array of 2^59 elements has no more axes that are longer than 1.
  static constexpr size_t most_axes = 59;

  const Element* from;
  Element* to;
  size_t side;  ///< On a GPU it is 1, and neighbouring threads write neighbouring elements.
  MovedAxis down{};
  MovedAxis across{};  ///< The last of the written tile.
  std::array<MovedAxis, most_axes> others{};
  size_t other_count = 0;

  GPUBATCH_FN void operator()(size_t square) const {
    const size_t squares_across = ceil_div(across.length, side);
    const size_t squares_down = ceil_div(down.length, side);
    const size_t column = square % squares_across * side;
    const size_t row = square / squares_across % squares_down * side;
    const Element* source = from + row * down.from + column * across.from;
    Element* target = to + row * down.to + column;
    size_t rest = square / squares_across / squares_down;
    for (size_t i = 0; i < other_count; rest /= others[i++].length) {
      source += rest % others[i].length * others[i].from;
      target += rest % others[i].length * others[i].to;
    }
    const size_t rows = down.length - row < side ? down.length - row : side;
    const size_t columns = across.length - column < side ? across.length - column : side;
#ifndef __CUDA_ARCH__
    if (rows == cpu_side && columns == cpu_side && down.from == 1)
      return move_whole(source, target);
#endif
    for (size_t i = 0; i < rows; ++i) {
      for (size_t j = 0; j < columns; ++j)
        target[i * down.to + j] = source[i * down.from + j * across.from];
    }
  }

  /// By way of a copy, since rows that are a power of two apart evict each other from the cache.
  void move_whole(const Element* source, Element* target) const {
    std::array<Element, cpu_side * cpu_side> held;
    for (size_t j = 0; j < cpu_side; ++j) {
      for (size_t i = 0; i < cpu_side; ++i) held[j * cpu_side + i] = source[j * across.from + i];
    }
    for (size_t i = 0; i < cpu_side; ++i) {
      for (size_t j = 0; j < cpu_side; ++j) target[i * down.to + j] = held[j * cpu_side + i];
    }
  }
};

/// Axis i of the result is axis `order[i]` of the argument.
class Transpose final : public TileOperator {
 public:
  explicit Transpose(Lengths axes) : order(std::move(axes)) {}

  [[nodiscard]] std::string parameters() const override {
    std::string text;
    for (const size_t axis : order) text += std::to_string(axis) + ' ';
    return text;
  }

  [[nodiscard]] Box needs(size_t /*argument*/, const Box& box) const override {
    Box needed(box.size());
    for (size_t axis = 0; axis < box.size(); ++axis) needed[order[axis]] = box[axis];
    return needed;
  }

  [[nodiscard]] std::optional<Carried> carried(const Graph&, const Node&, size_t axis,
                                               size_t) const override {
    return Carried{{order[axis]}};
  }

  void run(const TileWork& work) const override {
    switch (size_of(work.result.dtype)) {
      case 1: return move<std::uint8_t>(work);
      case 2: return move<std::uint16_t>(work);
      case 4: return move<std::uint32_t>(work);
      default: return move<std::uint64_t>(work);
    }
  }

  const Lengths order;

 private:
  /// The axes that are longer than 1, the last first. Those that stay neighbours count as one.
  [[nodiscard]] std::vector<MovedAxis> moved_axes(const TileWork& work) const {
    const Lengths read = engine::lengths_of(work.arguments[0].box);
    std::vector<MovedAxis> axes;
    for (size_t axis = order.size(), to = 1; axis-- > 0; to *= read[order[axis]]) {
      const MovedAxis moved{read[order[axis]], elements_in(read, order[axis] + 1), to};
      if (moved.length == 1) continue;
      if (!axes.empty() && moved.from == axes.back().from * axes.back().length) {
        axes.back().length *= moved.length;
      } else {
        axes.push_back(moved);
      }
    }
    axes.resize(std::max<size_t>(axes.size(), 2));
    const auto contiguous = std::find_if(axes.begin() + 1, axes.end(),
                                         [](const MovedAxis& axis) { return axis.from == 1; });
    if (contiguous != axes.end()) std::swap(axes[1], *contiguous);
    return axes;
  }

  template <class Element>
  void move(const TileWork& work) const {
    const size_t side = work.on_gpu() ? 1 : MoveSquare<Element>::cpu_side;
    const std::vector<MovedAxis> axes = moved_axes(work);
    MoveSquare<Element> square{work.arguments[0].as<Element>(), work.result.as<Element>(), side,
                               axes[1], axes[0]};
    size_t count = ceil_div(axes[0].length, side) * ceil_div(axes[1].length, side);
    for (size_t i = 2; i < axes.size(); ++i) {
      square.others.at(square.other_count++) = axes[i];
      count *= axes[i].length;
    }
    work.for_each(count, square);
  }
};

/// Whether a view would take the elements of a streamed array out of their order.
bool moves_elements(const Node& viewed, const Lengths& shape, const std::vector<Along>& along) {
  if (!viewed.flows() || (!viewed.reads_inputs && !viewed.has_row_work)) return false;
  Lengths axes;
  for (const Along& axis : along) {
    // Work within rows needs them to stay the first axis, however short the others are.
    if (axis.axis != Along::nowhere && (shape[axis.axis] > 1 || viewed.has_row_work))
      axes.push_back(axis.axis);
  }
  return !std::ranges::is_sorted(axes);
}

/// Gives the source itself for a view that changes nothing, which a kernel then need not copy.
Id view_if_needed(Graph& graph, Id source, const Lengths& shape, const std::vector<Along>& along) {
  bool is_same = graph[source].shape == shape;
  for (size_t axis = 0; axis < along.size(); ++axis) is_same &= along[axis] == Along{axis, 0, 1};
  return is_same ? source : graph.view(source, shape, along);
}

/// The order of the first transposition under some elementwise work.
const Lengths* order_under(const Graph& graph, Id id, size_t axes, std::set<Id>& seen) {
  const Node& node = graph[id];
  if (!node.flows() || node.shape.size() != axes || !seen.insert(id).second) return nullptr;
  if (const auto* transpose = node.as<Transpose>()) return &transpose->order;
  if (node.as<ElementwiseOperator>() == nullptr) return nullptr;
  for (const Id argument : node.arguments) {
    if (const Lengths* order = order_under(graph, argument, axes, seen)) return order;
  }
  return nullptr;
}

/// Puts axis i of a node in the place `order[i]`, unless that would move a streamed array.
std::optional<Id> put_back(Graph& graph, Id id, const Lengths& order,
                           std::map<Id, std::optional<Id>>& known) {
  const Node& node = graph[id];
  if (node.shape.empty()) return id;
  if (const auto found = known.find(id); found != known.end()) return found->second;
  if (const auto* transpose = node.as<Transpose>(); transpose != nullptr && node.flows()) {
    if (transpose->order == order) return node.arguments[0];
  } else if (node.flows() && node.as<ElementwiseOperator>() != nullptr) {
    Node copy{.op = node.op, .dtype = node.dtype, .complaint = node.complaint};
    for (const Id argument : node.arguments) {
      const std::optional<Id> part = put_back(graph, argument, order, known);
      if (!part) return known[id] = std::nullopt;
      copy.arguments.push_back(*part);
    }
    return known[id] = graph.elementwise(std::move(copy));
  }
  Lengths shape(order.size(), 1);
  std::vector<Along> along;
  for (size_t axis = order.size() - node.shape.size(); const size_t length : node.shape) {
    shape[order[axis]] = length;
    along.push_back({order[axis++], 0, 1});
  }
  const bool loses_rows = node.has_row_work && !node.is_total && along[0].axis != 0;
  if (loses_rows || moves_elements(node, shape, along)) return std::nullopt;
  return known[id] = view_if_needed(graph, id, shape, along);
}

}  // namespace

std::optional<Untransposed> untransposed(Graph& graph, const std::vector<Id>& ids, size_t axes) {
  const Lengths* order = nullptr;
  std::set<Id> seen;
  for (size_t i = 0; i < ids.size() && order == nullptr; ++i)
    order = order_under(graph, ids[i], axes, seen);
  if (order == nullptr) return std::nullopt;
  Untransposed stored{{}, *order};
  std::map<Id, std::optional<Id>> known;
  for (const Id id : ids) {
    const std::optional<Id> part = put_back(graph, id, *order, known);
    if (!part) return std::nullopt;
    stored.ids.push_back(*part);
  }
  return stored;
}

Id transposed(Graph& graph, Id source, const Lengths& order) {
  Lengths shape;
  std::vector<Along> along(order.size());
  for (const size_t axis : order) {
    along[axis] = {shape.size(), 0, 1};
    shape.push_back(graph[source].shape[axis]);
  }
  return graph.view(source, shape, along);
}

std::optional<Id> view_with_transposition(Graph& graph, Id source, const Lengths& shape,
                                          const std::vector<Along>& along) {
  if (const auto stored = untransposed(graph, {source}, along.size())) {
    std::vector<Along> inner(along.size());
    for (size_t axis = 0; axis < along.size(); ++axis) inner[stored->order[axis]] = along[axis];
    return view_if_needed(graph, stored->ids[0], shape, inner);
  }
  const Node& viewed = graph[source];
  if (!moves_elements(viewed, shape, along)) return std::nullopt;

  // First comes a plain view whose axes are in the source's order, with any new ones last.
  Lengths order(shape.size(), Along::nowhere);
  Lengths lengths;
  std::vector<Along> plain = along;
  const auto append = [&](size_t axis) {
    order[axis] = lengths.size();
    lengths.push_back(shape[axis]);
    return order[axis];
  };
  for (Along& axis : plain) {
    if (axis.axis != Along::nowhere) axis.axis = append(axis.axis);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (order[axis] == Along::nowhere) append(axis);
  }
  const Id sliced = view_if_needed(graph, source, lengths, plain);
  return graph.add({.op = std::make_shared<Transpose>(order),
                    .shape = shape,
                    .arguments = {sliced},
                    .dtype = graph[sliced].dtype,
                    .purpose = "transpose"});
}

}  // namespace gpubatch::formula
