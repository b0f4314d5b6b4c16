// Where values meet: NumPy's broadcasting, and the labels and keys that must then agree.

#include <fmt/format.h>

#include <algorithm>

#include "formula/language/builder.hpp"
#include "io/matching.hpp"

namespace gpubatch::formula {
namespace {

/// NumPy 2's rule: a Python number counts only by its kind.
DType promoted(const Value& a, const Value& b) {
  if (a.is_weak == b.is_weak) return common_type(a.dtype, b.dtype);
  const Value& weak = a.is_weak ? a : b;
  const Value& strong = a.is_weak ? b : a;
  return strong.type >= weak.type ? strong.dtype : weak.dtype;
}

std::string keys_text(const io::Axis& keys, size_t position) {
  return position < keys.length ? "the key " + keys.shown(position) : "no more keys";
}

void require_same_keys(const io::Axis& a, const io::Axis& b) {
  if (a.texts == b.texts && a.numbers == b.numbers) return;
  size_t i = 0;
  while (i < std::min(a.length, b.length) && a.shown(i) == b.shown(i)) ++i;
  if (i == a.length && i == b.length) return;
  throw InputError(
      fmt::format("the groups differ: one side has {} where the other has {}. A mask "
                  "drops the keys that have no rows, and where() keeps them",
                  keys_text(a, i), keys_text(b, i)));
}

void require_same_labels(const Dimension& a, const io::Axis& of_a, const Dimension& b,
                         const io::Axis& of_b) {
  if (a.is_groups() && b.is_groups()) return require_same_keys(of_a, of_b);
  if (io::match_positions({a.input, {of_a}}, {b.input, {of_b}}).empty()) return;
  throw io::Disagreement(a.input, "an axis from " + of_a.shown(0), b.input,
                         "one from " + of_b.shown(0));
}

/// Throws InputError unless each position of one axis stands for that of the other.
void require_agreement(const Dimension& a, const Dimension& b) {
  if (a.input.empty() || b.input.empty() || !a.is_known || !b.is_known) return;
  const auto& whole_a = a.unsliced ? a.unsliced : a.labels;
  const auto& whole_b = b.unsliced ? b.unsliced : b.labels;
  if (whole_a == whole_b) return;
  const bool are_whole = !a.unsliced && !b.unsliced;
  if (a.is_groups() && b.is_groups() && are_whole) return require_same_keys(*a.labels, *b.labels);
  if (a.length != b.length || a.length <= 1) return;
  if (are_whole && a.is_groups() != b.is_groups() && a.length == a.grouped_rows + b.grouped_rows) {
    throw InputError(
        "the sorted groups would meet the rows by position; keepdims=True gives each row its "
        "group's value");
  }
  try {
    require_same_labels(a, *a.labels, b, *b.labels);
  } catch (const InputError&) {
    // Slices of one grid may be shifted against each other, as in a[1:] - b[:-1].
    if (are_whole || whole_a->length != whole_b->length) throw;
    require_same_labels(a, *whole_a, b, *whole_b);
  }
}

bool says_nothing(const Dimension& axis) {
  return !axis.labels || (axis.labels->name.empty() && !axis.labels->has_coordinates());
}

}  // namespace

Value Builder::broadcast(Place place, const std::vector<const Value*>& values) {
  Value whole{.type = values[0]->type, .dtype = values[0]->dtype, .is_weak = true};
  for (const Value* value : values) {
    if (value->axes.size() > whole.axes.size()) whole.axes.resize(value->axes.size());
    if (value->mask)
      std::tie(whole.mask, whole.mask_is_flat) = std::tie(value->mask, value->mask_is_flat);
  }
  const auto refuse_shapes = [&](const std::string& more = "") {
    std::string shapes;
    for (const Value* value : values)
      shapes += (shapes.empty() ? "" : " and ") + value->shape_text();
    refuse(place, fmt::format("the shapes {} do not broadcast{}", shapes, more));
  };
  for (const Value* value : values) {
    const size_t first = whole.axes.size() - value->axes.size();
    const bool has_rows =
        first == 0 && !value->axes.empty() && (value->axes[0].length != 1 || value->mask);
    const bool is_like_the_masked =
        value->mask ? value->mask == whole.mask && first == 0
                    : !has_rows && (!whole.mask_is_flat || elements_in(value->lengths()) == 1);
    if (whole.mask && !is_like_the_masked) refuse_shapes("; give both the same mask");
    for (size_t i = 0; i < value->axes.size(); ++i) {
      Dimension& ours = whole.axes[first + i];
      const Dimension& theirs = value->axes[i];
      try {
        if (!context_.ignores_labels) require_agreement(ours, theirs);
      } catch (const InputError& disagreement) {
        refuse(place, disagreement.what());
      }
      if (theirs.length == 1 && (ours.length != 1 || !says_nothing(ours))) continue;
      if (ours.length != 1 && ours.length != theirs.length && ours.is_known && theirs.is_known)
        refuse_shapes();
      if (ours.length == 1 || (ours.is_known && (!theirs.is_known || says_nothing(ours))))
        ours = theirs;
    }
    whole.dtype = value == values[0] ? value->dtype : promoted(whole, *value);
    whole.type = std::max(whole.type, value->type);
    whole.is_weak &= value->is_weak;
    whole.rows_are_vectors |= value->rows_are_vectors;
  }
  // A uint64 and a signed integer meet as float64.
  if (is_float(whole.dtype)) whole.type = std::max(whole.type, Type::real);
  return whole;
}

}  // namespace gpubatch::formula
