// Giving an array other labels: align(), reindex() and reindex_like().

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "formula/language/indexers.hpp"
#include "io/time_axis.hpp"

namespace gpubatch::formula {
namespace {

/// Its auxiliary coordinates stay.
void relabel(Value& x, size_t axis, io::Axis labels) {
  labels.auxiliary = x.axes[axis].labels->auxiliary;
  labels.omitted = x.axes[axis].labels->omitted;
  labels.grids = x.axes[axis].labels->grids;
  x.axes[axis] = x.axes[axis].relabelled(std::move(labels));
  x.coordinates = nullptr;
}

Value reindexed(const Call& call, const Expression& place, Value x, size_t axis,
                const io::Axis& wanted) {
  if (!has_coordinate(x.axes[axis])) {
    require_same_axis(call.builder, place, x.axes[axis], {wanted.length});
    relabel(x, axis, wanted);
    return x;
  }
  const LabelIndex index(*x.axes[axis].labels);
  const LabelIndex::Search search = search_of(call, index);
  io::Axis labels;
  Lengths positions;
  call.builder.at(place, [&] {
    labels = index.as_coordinate(wanted);
    if (index.keys_of(wanted) != index.keys()) positions = index.find(wanted, search);
  });
  if (!positions.empty() || wanted.length == 0) {
    x = picked_or_filled(call.builder, place, x, axis, positions, fill_of(call, "fill_value"));
  }
  relabel(x, axis, std::move(labels));
  return x;
}

Value reindex(const Call& call) {
  Value x = call.builder.unmasked(call.expression, call.self);
  for (const auto& [name, written] : call.keywords("indexers")) {
    const size_t axis = call.axis_named(*written, name, x);
    Indexer indexer = Indexer::of(call.builder, *written);
    const std::string own = indexer.axes.size() == 1 ? indexer.axes[0].name() : name;
    if (indexer.axes.size() != 1 || (!own.empty() && own != name))
      call.builder.refuse(*written, fmt::format("give a list, or an array along {}", name));
    indexer.items.name = name;
    x = reindexed(call, *written, x, axis, indexer.items);
  }
  return x;
}

Value reindex_like(const Call& call) {
  Value x = call.builder.unmasked(call.expression, call.self);
  for (const Dimension& model : call.builder.unmasked(call["other"], call.value("other")).axes) {
    const size_t axis = place_of_name(x.axes, model.name());
    if (axis == x.axes.size() || model.name().empty()) continue;
    if (has_coordinate(model)) x = reindexed(call, call["other"], x, axis, *model.labels);
    require_same_axis(call.builder, call["other"], x.axes[axis], {model.length});
  }
  return x;
}

io::Axis labels_in_both(const io::Axis& a, const LabelIndex& b) {
  const Lengths found = b.find(a, {});
  Lengths kept;
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] != no_position) kept.push_back(i);
  }
  if (!kept.empty()) return a.at(kept);
  throw InputError(fmt::format("the arrays have no label in common: in one, {}; in another, {}",
                               LabelIndex(a).description(), b.description()));
}

/// They are sorted.
io::Axis labels_in_either(const LabelIndex& a, const io::Axis& b) {
  const Lengths found = a.find(b, {});
  const std::vector<LabelIndex::Key> keys = a.keys_of(b, false);
  std::vector<LabelIndex::Key> all = a.keys();
  io::Axis joint = a.labels();
  joint.auxiliary.clear();
  joint.grids.clear();
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] != no_position) continue;
    all.push_back(keys[i]);
    if (!joint.texts.empty()) joint.texts.push_back(b.texts[i]);
  }
  if (std::ranges::any_of(all, [](LabelIndex::Key key) { return std::isnan(key); }))
    throw InputError(fmt::format("some labels of {} are missing", joint.name));
  if (all.size() == joint.length) return joint.at(a.order());
  std::ranges::sort(all);
  std::ranges::sort(joint.texts);
  joint.length = all.size();
  joint.period_starts.clear();
  joint.bounds.clear();
  if (!joint.texts.empty()) return joint;
  if (a.time_scale()) return io::time_axis_of({all.begin(), all.end()}, joint);
  if (is_float(joint.dtype) || is_float(b.dtype)) {
    joint.set_numbers({all.begin(), all.end()});
  } else {
    const std::vector<int64_t> numbers(all.begin(), all.end());
    joint.dtype = DType::int64;
    joint.numbers.assign(reinterpret_cast<const char*>(numbers.data()),
                         numbers.size() * sizeof(int64_t));
  }
  return joint;
}

io::Axis joined_labels(const std::vector<std::shared_ptr<const io::Axis>>& all,
                       const std::string& join) {
  io::Axis joint = *(join == "right" ? all.back() : all.front());
  for (const auto& other : all) {
    const LabelIndex index(*other);
    if (join == "override" || index.keys_of(joint) == index.keys()) continue;
    if (join == "exact") {
      throw InputError(fmt::format("the labels differ: in one array, {}; in another, {}",
                                   LabelIndex(joint).description(), index.description()));
    }
    if (join == "inner") joint = labels_in_both(joint, index);
    if (join == "outer") joint = labels_in_either(LabelIndex(joint), *other);
  }
  return joint;
}

/// Fills the gaps in an axis's auxiliary coordinates from another's, so that the two can meet.
void complete_coordinates(Dimension& axis, const io::Axis& other) {
  io::Axis labels = *axis.labels;
  for (io::Axis& own : labels.auxiliary) {
    const io::Axis* theirs = io::find_named(other.auxiliary, own.name);
    if (theirs == nullptr || own.is_projection || own.attributes != theirs->attributes) continue;
    for (size_t i = 0; i < std::min(own.texts.size(), theirs->texts.size()); ++i) {
      if (own.texts[i].empty()) own.texts[i] = theirs->texts[i];
    }
    if (own.dtype != DType::float64 || own.numbers.empty() || theirs->numbers.empty()) continue;
    std::vector<double> numbers(own.length);
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = static_cast<double>((std::isnan(own.number(i)) ? *theirs : own).number(i));
    own.set_numbers(numbers);
  }
  axis = axis.relabelled(std::move(labels));
}

Value align_arrays(const Call& call) {
  const std::string join =
      call.choice("join", {"inner", "outer", "left", "right", "exact", "override"});
  std::vector<std::pair<std::string, Value>> arrays;
  std::map<std::string, std::vector<std::shared_ptr<const io::Axis>>> labels;
  for (const Expression* written : call.items("objects")) {
    const Value x = call.builder.unmasked(*written, call.builder.build(*written));
    if (x.library != Value::Library::xarray)
      call.builder.refuse(*written, "align needs arrays whose axes have names");
    arrays.emplace_back(std::to_string(arrays.size()), x);
    for (const Dimension& axis : x.axes) {
      if (has_coordinate(axis)) labels[axis.labels->name].push_back(axis.labels);
    }
  }
  for (const Expression* written : call.items("exclude")) {
    for (const std::string& name : Indexer::of(call.builder, *written).items.texts)
      labels.erase(name);
  }
  for (const auto& entry : labels) {
    io::Axis joint;
    call.builder.at(call.expression, [&] { joint = joined_labels(entry.second, join); });
    std::vector<Dimension*> aligned;
    for (auto& [number, x] : arrays) {
      const size_t axis = place_of_name(x.axes, entry.first);
      if (axis == x.axes.size()) continue;
      if (join != "override") x = reindexed(call, call.expression, x, axis, joint);
      require_same_axis(call.builder, call.expression, x.axes[axis], {joint.length});
      relabel(x, axis, joint);
      aligned.push_back(&x.axes[axis]);
    }
    for (Dimension* axis : aligned) {
      for (const Dimension* other : aligned) complete_coordinates(*axis, *other->labels);
    }
  }
  return Value::record(std::move(arrays));
}

const Function reindex_method({"DataArray.reindex"},
                              {"self", "indexers", "*", "method", "tolerance", "copy", "fill_value",
                               "**"},
                              1, reindex, true);
const Function reindex_like_method({"DataArray.reindex_like"},
                                   {"self", "other", "*", "method", "tolerance", "copy",
                                    "fill_value"},
                                   2, reindex_like, true);
const Function align_function({"align", "xr.align"},
                              {"*objects", "*", "join", "copy", "exclude", "fill_value"}, 1,
                              align_arrays, true);

}  // namespace
}  // namespace gpubatch::formula
