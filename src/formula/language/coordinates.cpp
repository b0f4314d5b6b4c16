#include "formula/language/coordinates.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "core/hash.hpp"
#include "formula/language/call.hpp"
#include "formula/language/dates.hpp"
#include "io/digest.hpp"
#include "io/matching.hpp"

namespace gpubatch::formula {
namespace {

/// The value whose elements are these labels, in the row order of `axes`.
Value value_of_labels(Graph& graph, const Value& owner, std::shared_ptr<const io::Axis> shared,
                      std::vector<Dimension> axes) {
  using Type = Value::Type;
  const io::Axis& labels = *shared;
  const bool is_known = std::ranges::all_of(axes, &Dimension::is_known);
  Value value{.type = !labels.texts.empty()    ? Type::text
                      : is_float(labels.dtype) ? Type::real
                                               : Type::whole,
              .dtype = labels.dtype,
              .axes = std::move(axes),
              .has_all_bits = labels.dtype == DType::uint64,
              .library = owner.library,
              .coordinates = std::move(shared),
              .name = labels.name,
              .attributes = labels.attributes,
              .scalars = owner.scalars};
  value.stamps = value.coordinates;
  std::vector<std::string> texts = labels.texts;
  std::ranges::sort(texts);
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  std::vector<Word> words(elements_in(value.lengths()));
  for (size_t i = 0; i < words.size() && is_known; ++i) {
    words[i] =
        value.type == Type::text
            ? static_cast<Word>(std::ranges::lower_bound(texts, labels.texts[i]) - texts.begin())
        : value.type == Type::real ? as<Word>(static_cast<double>(labels.number(i)))
        : value.has_all_bits       ? static_cast<Word>(labels.number(i))
                                   : wrapping(static_cast<int64_t>(labels.number(i)));
  }
  value.texts = std::make_shared<const std::vector<std::string>>(std::move(texts));
  value.node = value.axes.empty() ? graph.constant(words[0])
                                  : graph.table(std::move(words), value.lengths(), !is_known);
  return value;
}

/// Null for the hashes that stand for a coordinate of several axes, too.
const io::Axis* held_among(const std::vector<io::Axis>& coordinates, const std::string& name) {
  const auto found = std::ranges::find_if(coordinates, [&](const io::Axis& it) {
    return it.name == name && !it.is_projection && it.has_coordinates();
  });
  return found == coordinates.end() ? nullptr : &*found;
}

bool has_grid(const Dimension& axis, const std::string& name) {
  return axis.labels && std::ranges::count(axis.labels->grids, name, &io::GridAxis::name) > 0;
}

/// One line of a grid is no auxiliary coordinate: those must agree, and two lines may be
/// subtracted.
void add_line(io::Axis& axis, io::Axis cells) {
  io::GridAxis line{cells.name, hash_of(cells.numbers), 0, 1, Lengths(cells.length)};
  std::iota(line.offsets.begin(), line.offsets.end(), 0);
  line.cells = std::make_shared<const io::Axis>(std::move(cells));
  axis.grids.push_back(std::move(line));
}

bool have_same_labels(const io::Axis& a, const io::Axis& b) {
  return io::digest_of(a).hash == io::digest_of(b).hash;
}

}  // namespace

Value Builder::coordinates_of(const Value& owner, size_t axis) {
  std::vector axes(owner.axes.size() - axis, Dimension{.is_padding = true});
  axes[0] = owner.axes[axis];
  Value value = value_of_labels(graph_, owner, owner.axes[axis].labels, std::move(axes));
  if (axis == 0) value.mask = owner.mask;
  return value;
}

std::vector<io::Axis> labels_of_axes(const Value& value) {
  std::vector<io::Axis> all;
  for (const Dimension& axis : value.axes)
    all.emplace_back(axis.labels ? *axis.labels : io::Axis{}).length = axis.length;
  return all;
}

std::optional<Value> coordinate_named(Builder& builder, const Value& owner,
                                      const std::string& name) {
  if (owner.mask_is_flat || name.empty()) return std::nullopt;
  const auto along = [&](io::Axis labels, const std::vector<size_t>& numbers) {
    std::vector<Dimension> axes;
    axes.reserve(numbers.size());
    for (const size_t number : numbers) axes.push_back(owner.axes[number]);
    Value value = value_of_labels(builder.graph(), owner,
                                  std::make_shared<const io::Axis>(std::move(labels)), axes);
    if (!numbers.empty() && numbers[0] == 0) value.mask = owner.mask;
    return value;
  };
  for (size_t axis = 0; axis < owner.axes.size(); ++axis) {
    const Dimension& own = owner.axes[axis];
    if (own.name() == name && (own.labels->has_coordinates() || !own.is_known))
      return builder.coordinates_of(owner, axis);
    if (const io::Axis* found = own.labels ? held_among(own.labels->auxiliary, name) : nullptr)
      return along(*found, {axis});
  }
  if (const io::Axis* scalar = held_among(owner.scalars, name)) return along(*scalar, {});
  if (std::ranges::any_of(owner.axes, [&](const Dimension& it) { return has_grid(it, name); })) {
    for (io::GridCoordinate& grid : io::grid_coordinates(labels_of_axes(owner))) {
      if (grid.cells.name == name) return along(std::move(grid.cells), grid.axes);
    }
  }
  const auto bare = std::ranges::find(owner.axes, name, &Dimension::name);
  if (bare == owner.axes.end() || owner.library != Value::Library::xarray || owner.mask ||
      bare->labels->digest || std::ranges::count(bare->labels->omitted, name) > 0)
    return std::nullopt;
  return Value{.node = builder.graph().position({bare->length}, {true}),
               .type = Value::Type::whole,
               .dtype = DType::int64,
               .axes = {*bare},
               .library = owner.library,
               .name = name,
               .scalars = owner.scalars};
}

void require_held(const Builder& builder, const Expression& name, const Value& owner) {
  if (!io::omitted_coordinates({.axes = labels_of_axes(owner), .scalars = owner.scalars})
           .contains(name.text))
    return;
  builder.refuse(name, fmt::format("the coordinate {0} is too large to be held as labels, or is "
                                   "another in each file; give it as an input, as in c=FILE:{0}",
                                   name.text));
}

Value member_named(const Builder& builder, const Expression& name, const Value& record) {
  std::vector<std::string> known;
  for (const auto& [member, value] : *record.members) {
    if (member == name.text) return value;
    known.push_back(member);
  }
  builder.refuse(name, fmt::format("this has {}, and no '{}'", fmt::join(known, ", "), name.text));
}

Value part_named(Builder& builder, const Expression& owner, const Expression& name) {
  if (owner.kind == Expression::Kind::attribute && owner.text == "sizes") {
    const Value array = builder.unmasked(owner, builder.build(owner.parts[0]));
    return builder.elements_along(
        {array.axes[Call(builder, owner, {}).axis_named(name, name.text, array)]});
  }
  const Value whole = builder.build_any(owner);
  if (whole.members) return member_named(builder, name, whole);
  if (!whole.is_array()) builder.build(owner);  // to refuse it
  const bool is_column = whole.axes.size() == 2 && whole.axes[1].labels &&
                         std::ranges::count(whole.axes[1].labels->texts, name.text) > 0;
  if (auto coordinate = is_column ? std::nullopt : coordinate_named(builder, whole, name.text))
    return without_padding(builder.graph(), std::move(*coordinate));
  // xarray's "time.month".
  if (const size_t point = name.text.rfind('.'); !is_column && point != std::string::npos) {
    if (const auto time = coordinate_named(builder, whole, name.text.substr(0, point)))
      return date_field(builder, name, without_padding(builder.graph(), *time),
                        name.text.substr(point + 1));
  }
  return builder.column_named(name, whole);
}

void keep_point(Value& value, size_t axis, size_t position) {
  if (!value.axes[axis].labels || !value.axes[axis].is_known) return;
  io::Axis point = value.axes[axis].labels->at({position});
  if (!point.grids.empty()) {
    std::vector<io::Axis> labels = labels_of_axes(value);
    labels[axis] = point;
    for (io::GridCoordinate& grid : io::grid_coordinates(labels)) {
      if (std::erase(grid.axes, axis) == 0) continue;
      std::vector<io::Axis*> others;
      for (const size_t other : grid.axes) {
        std::erase_if(labels[other].grids,
                      [&](const auto& it) { return it.name == grid.cells.name; });
        others.push_back(&labels[other]);
      }
      if (others.empty()) {
        point.auxiliary.push_back(std::move(grid.cells));
      } else if (others.size() == 1) {
        add_line(*others[0], std::move(grid.cells));
      } else {
        io::add_coordinate(others, std::move(grid.cells));
      }
      for (const size_t other : grid.axes)
        value.axes[other].labels = std::make_shared<const io::Axis>(labels[other]);
    }
  }
  std::vector<io::Axis> coordinates = std::exchange(point.auxiliary, {});
  point.grids.clear();
  point.omitted.clear();
  coordinates.insert(coordinates.begin(), std::move(point));
  for (io::Axis& scalar : coordinates) {
    if (scalar.name.empty() || scalar.is_projection || !scalar.has_coordinates()) continue;
    std::erase_if(value.scalars, [&](const io::Axis& old) { return old.name == scalar.name; });
    value.scalars.push_back(std::move(scalar));
  }
}

Value with_new_axis(Graph& graph, Value value, size_t place, const std::string& name) {
  const io::Axis* scalar = io::find_named(value.scalars, name);
  value.axes.insert(value.axes.begin() + narrow<std::ptrdiff_t>(place),
                    Dimension{}.relabelled(scalar != nullptr ? *scalar : io::Axis{.name = name}));
  std::erase_if(value.scalars, [&](const io::Axis& it) { return it.name == name; });
  value.node = graph.reshape(value.node, value.lengths());
  value.coordinates = nullptr;
  value.is_weak = false;
  return value;
}

void merge_coordinates(Dimension& ours, const Dimension& theirs) {
  if (ours.labels == theirs.labels || ours.name().empty() || ours.name() != theirs.name() ||
      !ours.is_known || !theirs.is_known || ours.starts != theirs.starts ||
      ours.step != theirs.step)
    return;
  const io::Axis& more = *theirs.labels;
  const bool lacks_labels = !ours.labels->has_own_labels() && more.has_own_labels();
  if (!lacks_labels && more.auxiliary.empty() && more.grids.empty()) return;
  io::Axis merged = lacks_labels ? more : *ours.labels;
  const io::Axis& other = lacks_labels ? *ours.labels : more;
  for (const io::Axis& coordinate : other.auxiliary) {
    const io::Axis* own = io::find_named(merged.auxiliary, coordinate.name);
    if (own == nullptr) {
      merged.auxiliary.push_back(coordinate);
    } else if (io::is_time(merged) && !have_same_labels(*own, coordinate)) {
      // Along any other axis, such a difference has been refused.
      io::drop_coordinate(merged, coordinate.name);
    }
  }
  for (const io::GridAxis& grid : other.grids) {
    const auto own = std::ranges::find(merged.grids, grid.name, &io::GridAxis::name);
    if (own == merged.grids.end()) {
      merged.grids.push_back(grid);
    } else if (own->hash != grid.hash || own->offsets != grid.offsets) {
      merged.grids.erase(own);
    }
  }
  ours.labels = std::make_shared<const io::Axis>(std::move(merged));
  if (lacks_labels) std::tie(ours.input, ours.unsliced) = std::tie(theirs.input, theirs.unsliced);
}

std::vector<io::Axis> common_scalars(const std::vector<const Value*>& values,
                                     const std::vector<Dimension>& axes) {
  std::vector<io::Axis> scalars;
  std::set<std::string> dropped;
  for (const Value* value : values) {
    for (const io::Axis& scalar : value->scalars) {
      const io::Axis* earlier = io::find_named(scalars, scalar.name);
      if (earlier == nullptr) {
        scalars.push_back(scalar);
      } else if (!have_same_labels(*earlier, scalar)) {
        dropped.insert(scalar.name);
      }
    }
  }
  std::erase_if(scalars, [&](const io::Axis& scalar) {
    return dropped.contains(scalar.name) || std::ranges::any_of(axes, [&](const Dimension& axis) {
             return axis.name() == scalar.name || has_grid(axis, scalar.name) ||
                    (axis.labels && held_among(axis.labels->auxiliary, scalar.name) != nullptr);
           });
  });
  return scalars;
}

Value without_padding(Graph& graph, Value value) {
  if (std::ranges::none_of(value.axes, &Dimension::is_padding) || value.mask_is_flat) return value;
  std::erase_if(value.axes, [](const Dimension& axis) { return axis.is_padding; });
  const Table words = graph.literal(value.node);
  value.node = words && !value.axes.empty() && !graph[value.node].is_provisional
                   ? graph.table(*words, value.lengths())
                   : graph.reshape(value.node, value.lengths());
  return value;
}

Value without_labels(Graph& graph, Value value) {
  value = without_padding(graph, std::move(value));
  for (Dimension& axis : value.axes) axis = {axis.length, axis.is_known};
  value.library = Value::Library::numpy;
  value.scalars.clear();
  if (!value.is_time() && !value.attributes.contains("dtype")) value.attributes.clear();
  return value;
}

}  // namespace gpubatch::formula
