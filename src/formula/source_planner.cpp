#include "formula/source_planner.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <stdexcept>
#include <utility>

#include "formula/tile_operator.hpp"

namespace gpubatch::formula {
namespace {

using engine::size_of_box;

/// Plans are made for boxes as small as a step on a CPU, so that they hold under any --memory.
constexpr size_t probe_elements = 64 * kib;
/// An inline node may take tiles that are so many times as large as its reader's.
constexpr size_t tolerated_growth = 4;
/// A box may need a halo of so many times its own rows.
constexpr size_t tolerated_halo = 8;
/// So many decoded elements stay in a reader's cache under any --memory.
constexpr size_t small_band_elements = 2 * mib;
/// The decoded rows that wait in a reader's cache while tasks take their columns in turn.
constexpr size_t most_band_elements = 48 * mib;

/// Stands for a source that has yet to be made.
class FutureSource final : public io::DerivedSource {
 public:
  explicit FutureSource(const Node& node)
      : DerivedSource(node.dtype.value_or(DType::int64), Shape(node.shape), {}, "") {}

  void read(Range /*elements*/, std::byte* /*to*/) const override {
    throw std::logic_error("a source is read before it is made");
  }
};

Box made_for(const engine::ComputedSource& source, const Box& box) {
  return engine::aligned_box(box, source.grain(), source.shape().axes());
}

size_t tile_limit(size_t elements) { return tolerated_growth * std::max(elements, probe_elements); }

/// Whether every box needs all of a small argument, which a lane then loads only once.
bool is_kept_whole(const engine::ComputedSource& source, size_t argument, const Box& needed) {
  const size_t elements = source.arguments()[argument]->shape().elements();
  return size_of_box(needed) == elements &&
         tolerated_growth * elements <= source.shape().elements();
}

/// The time that an operator takes to read its arguments for a box, if they are stored.
double time_to_compute(const engine::ComputedSource& source, const Box& box) {
  double time = 0;
  for (size_t i = 0; i < source.arguments().size(); ++i) {
    const Box needed = source.needs(i, box);
    if (!is_kept_whole(source, i, needed))
      time += engine::time_to_read(*source.arguments()[i], needed);
  }
  return time;
}

}  // namespace

SharedSource computed_source(const Graph& graph, Id id, DType dtype,
                             const std::function<SharedSource(Id)>& source_of, Supplier* tables) {
  const Node& node = graph[id];
  Sources arguments;
  if (const auto* op = node.as<TileOperator>();
      op != nullptr && dtype == node.dtype.value_or(DType::int64)) {
    for (const Id argument : node.arguments) arguments.push_back(source_of(argument));
    return op->computed_from(node, std::move(arguments));
  }
  FusedRegion region(graph, id);
  for (const Leaf& leaf : region.leaves) arguments.push_back(source_of(leaf.id));
  std::map<Id, Table> fetched;
  for (const Id table : tables == nullptr ? std::vector<Id>{} : region.tables)
    fetched[table] = tables->table_of(table);
  return std::make_shared<FusedSource>(graph, std::move(region), dtype, std::move(arguments),
                                       std::move(fetched));
}

const SourcePlanner::Sketch& SourcePlanner::sketch_of(Id id) const {
  if (const auto known = sketches_.find(id); known != sketches_.end()) return known->second;
  const Node& node = (*graph_)[id];
  Sketch sketch{std::make_shared<FutureSource>(node)};
  if (!node.flows() || stored_.contains(id)) return sketches_[id] = sketch;
  const auto argument = [&](Id part) {
    sketch.arguments.push_back(part);
    return part == id ? sketch.source : sketch_of(part).source;
  };
  SharedSource computed = computed_source(*graph_, id, sketch.source->dtype(), argument, nullptr);
  if (sketch.arguments == std::vector{id}) {
    // It is read as it is.
    const SharedSource made = lookup_(id);
    return sketches_[id] = {made ? made : sketch.source};
  }
  sketch.computed = dynamic_cast<const engine::ComputedSource*>(computed.get());
  sketch.source = std::move(computed);
  return sketches_[id] = sketch;
}

bool SourcePlanner::is_inline_operator(Id id) const {
  const Node& node = (*graph_)[id];
  return node.flows() && node.as<TileOperator>() != nullptr && !stored_.contains(id);
}

bool SourcePlanner::has_inline_operator(Id id, std::set<Id>& seen) const {
  const Node& node = (*graph_)[id];
  if (!node.flows() || !seen.insert(id).second) return false;
  if (node.as<TileOperator>() != nullptr) return !stored_.contains(id);
  return std::ranges::any_of(node.arguments, [&](Id it) { return has_inline_operator(it, seen); });
}

bool SourcePlanner::writes_by_boxes(Id id) const {
  std::set<Id> seen;
  return has_inline_operator(id, seen) && !(*graph_)[id].skips_rows;
}

Lengths SourcePlanner::grain_for_writing(Id id) const {
  const Sketch& sketch = sketch_of(id);
  const Lengths& shape = (*graph_)[id].shape;
  Lengths grain = sketch.computed == nullptr ? Lengths(shape.size(), 1) : sketch.computed->grain();
  const auto* fused = dynamic_cast<const FusedSource*>(sketch.computed);
  if (fused == nullptr || fused->region().needs_whole_rows) return grain;
  for (const Leaf& leaf : fused->region().leaves) {
    if (!is_inline_operator(leaf.id)) continue;
    const Lengths& wanted = sketch_of(leaf.id).computed->grain();
    Lengths joint = grain;
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
      if (const size_t own = leaf.map[axis].axis; own != Along::nowhere)
        joint[own] = std::min(std::lcm(joint[own], wanted[axis]), shape[own]);
    }
    if (elements_in(joint) <= std::max({elements_in(grain), elements_in(wanted), probe_elements}))
      grain = joint;
  }
  return grain;
}

/// The elements of a box and of what it is made from. It looks through fused work to the tile
/// operators that take about such boxes.
size_t SourcePlanner::span_of(Id id, const Box& box) const {
  const Sketch& sketch = sketch_of(id);
  size_t span = size_of_box(box);
  for (size_t i = 0; i < sketch.arguments.size(); ++i) {
    const Id argument = sketch.arguments[i];
    const Box needed = sketch.computed->needs(i, box);
    span += size_of_box(needed);
    if (is_inline_operator(id) || !is_inline_operator(argument)) continue;
    const Box made = made_for(*sketch_of(argument).computed, needed);
    if (size_of_box(made) <= tolerated_growth * size_of_box(needed))
      span += span_of(argument, made);
  }
  return span;
}

SourcePlanner::Probe SourcePlanner::probe_of(const Lengths& lengths, const Lengths& shape) {
  const Box box = engine::middle_box(lengths, shape);
  Probe probe{box, box, box};
  for (size_t axis = box.size(); axis-- > 0;) {
    const Split split{{0, shape[axis]}, lengths[axis]};
    probe.far[axis] = split[(box[axis].first / lengths[axis] + 1) % split.parts()];
    if (probe.next == box) probe.next = probe.far;
  }
  return probe;
}

SourcePlanner::Probe SourcePlanner::probe_of_rows(Id id) const {
  const Node& node = (*graph_)[id];
  Lengths lengths = node.shape;
  if (!lengths.empty()) lengths[0] = std::clamp<size_t>(probe_elements / node.width, 1, lengths[0]);
  return probe_of(lengths, node.shape);
}

SourcePlanner::Probe SourcePlanner::own_probe(Id id) const {
  const Lengths& shape = (*graph_)[id].shape;
  // Decoding is left out, since an input for which it would matter gets stored.
  const auto cost_of = [&](const Box& box) {
    return engine::BoxCost{span_of(id, box),
                           engine::cost_of_writing(*sketch_of(id).source, box).time};
  };
  return probe_of(
      engine::growing_boxes(shape, grain_for_writing(id), 2 * probe_elements, cost_of).back(),
      shape);
}

/// Whether a node gives such boxes cheaply, if its arguments do.
bool SourcePlanner::suits(Id id, const Probe& probe, size_t limit) const {
  const Sketch& sketch = sketch_of(id);
  const Shape& shape = sketch.source->shape();
  if (sketch.computed == nullptr) {
    if (sketch.source->reads_tiles_cheaply() || probe.box.empty()) return true;
    const Range rows = probe.box[0];
    const size_t band = rows.count * shape.columns();
    const bool is_read_in_turn = rows == probe.next[0] && band <= most_band_elements &&
                                 rows.count <= ceil_div(shape.rows(), tolerated_growth);
    // Where only some columns are ever wanted, each row is still decoded once.
    const bool has_same_columns =
        std::ranges::equal(std::span(probe.box).subspan(1), std::span(probe.far).subspan(1));
    return band <= small_band_elements || is_read_in_turn || has_same_columns;
  }
  const engine::ComputedSource& source = *sketch.computed;
  const Box box = made_for(source, probe.box);
  if (size_of_box(box) > limit) return false;
  for (size_t i = 0; i < sketch.arguments.size(); ++i) {
    const Box needed = source.needs(i, box);
    if (size_of_box(needed) > limit && !is_kept_whole(source, i, needed)) return false;
  }
  if (!is_inline_operator(id)) return true;
  const Box own = own_probe(id).box;
  const double share =
      static_cast<double>(size_of_box(box)) / static_cast<double>(size_of_box(own));
  const double if_stored = share * time_to_compute(source, own) + engine::time_to_read(source, box);
  return time_to_compute(source, box) <= 2 * if_stored;
}

/// The elements of an operator's halo, if it costs less to read them again than to store the
/// result. Otherwise 0.
size_t SourcePlanner::cheap_halo(Id id, const Probe& probe, size_t limit) const {
  const size_t rows = is_inline_operator(id) ? (*graph_)[id].as<TileOperator>()->halo_rows() : 0;
  // Steps of a row or two would decode each chunk once for every window that has it.
  if (rows == 0 || !probe.has_long_steps) return 0;
  const engine::ComputedSource& source = *sketch_of(id).computed;
  const Box box = made_for(source, probe.box);
  const Box needed = source.needs(0, box);
  const size_t halo = size_of_box(needed) / needed[0].count * rows;
  const bool is_cheap = rows <= tolerated_halo * probe.box[0].count || halo <= small_band_elements;
  return is_cheap && size_of_box(box) <= limit ? halo : 0;
}

void SourcePlanner::settle(Id id, const Probe& probe, size_t limit) {
  if (!settled_.emplace(id, engine::lengths_of(probe.box), limit).second) return;
  if (suits(id, probe, limit)) return settle_arguments(id, probe, limit);
  if (const size_t halo = cheap_halo(id, probe, limit))
    return settle_arguments(id, probe, limit + halo);
  settle_writing(id);
  const bool by_boxes = sketch_of(id).computed == nullptr || writes_by_boxes(id);
  newly_stored_.push_back({id, by_boxes ? std::optional(grain_for_writing(id)) : std::nullopt});
  stored_.insert(id);
  sketches_.clear();
}

void SourcePlanner::settle_arguments(Id id, const Probe& probe, size_t limit, bool only_operators) {
  // This is a copy, since storing an argument clears the sketches.
  const Sketch sketch = sketch_of(id);
  for (size_t i = 0; i < sketch.arguments.size(); ++i) {
    if (only_operators && !is_inline_operator(sketch.arguments[i])) continue;
    const engine::ComputedSource& source = *sketch.computed;
    const auto need = [&](const Box& box) { return source.needs(i, made_for(source, box)); };
    const Box needed = need(probe.box);
    if (size_of_box(needed) == 0) continue;
    settle(sketch.arguments[i], {needed, need(probe.next), need(probe.far), probe.has_long_steps},
           is_kept_whole(source, i, needed) ? std::max(limit, tile_limit(size_of_box(needed)))
                                            : limit);
  }
}

/// A program over rows reads stored sources through windows of its own.
void SourcePlanner::settle_fusing(Id id) {
  if (std::set<Id> seen; !has_inline_operator(id, seen)) return;
  const size_t limit = tile_limit((*graph_)[id].width);
  if (is_inline_operator(id)) return settle(id, probe_of_rows(id), limit);
  // Programs compute a fused node anew, even if it is stored.
  const bool was_stored = stored_.erase(id) > 0;
  sketches_.clear();
  settle_arguments(id, probe_of_rows(id), limit, true);
  if (was_stored) stored_.insert(id);
  sketches_.clear();
}

void SourcePlanner::settle_writing(Id id) {
  // What is stored may change the best boxes, and those may not suit what is left.
  for (size_t stored = SIZE_MAX;
       writes_by_boxes(id) && std::exchange(stored, stored_.size()) != stored_.size();) {
    const Probe probe = own_probe(id);
    settle_arguments(id, probe, tile_limit(span_of(id, probe.box)));
  }
  if (!writes_by_boxes(id)) settle_fusing(id);
}

std::vector<Storage> SourcePlanner::before_reading(Id id) {
  const Node& node = (*graph_)[id];
  if (!node.flows()) return {};
  Probe probe = probe_of_rows(id);
  probe.has_long_steps = true;
  settle(id, probe, tile_limit(node.width));
  return std::exchange(newly_stored_, {});
}

std::vector<Storage> SourcePlanner::before_fusing(const std::vector<Id>& roots) {
  for (const Id id : roots) settle_fusing(id);
  return std::exchange(newly_stored_, {});
}

std::vector<Storage> SourcePlanner::before_writing(Id id) {
  settle_writing(id);
  return std::exchange(newly_stored_, {});
}

}  // namespace gpubatch::formula
