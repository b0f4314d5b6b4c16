#include "formula/graph.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "formula/language/syntax.hpp"

namespace gpubatch::formula {
namespace {

/// What needs no input is worked out on the host up to this size, with no pass.
constexpr size_t most_host_elements = size_t{1} << 20;

std::string content_of(const Node& node) {
  std::string text = fmt::format(
      "{} {} {} {} {} {} {} {} {} {} {} {} {}", static_cast<int>(node.kind), node.shape,
      node.arguments, static_cast<int>(node.op), node.word, node.strides,
      static_cast<int>(node.accumulator), node.domain,
      std::vector<int>(node.reduced.begin(), node.reduced.end()), node.groups.value_or(SIZE_MAX),
      node.is_median, node.of_singles, node.is_provisional);
  for (const Along& along : node.along)
    text += fmt::format(" {} {} {}", along.axis, along.start, along.step);
  if (node.table)
    text.append(reinterpret_cast<const char*>(node.table->data()),
                node.table->size() * sizeof(Word));
  return text;
}

bool shares_rows(const Lengths& part, const Lengths& whole) {
  return part.size() == whole.size() && !part.empty() && part[0] == whole[0];
}

}  // namespace

bool can_fail(Op op) {
  switch (op) {
#define GPUBATCH_CASE(name, Operand, Result, result, failure) \
  case Op::name: return std::string_view(#failure) != "false";
    GPUBATCH_OPERATIONS(GPUBATCH_CASE)  // NOLINT(bugprone-branch-clone)
#undef GPUBATCH_CASE
    default: return false;
  }
}

size_t elements_in(const Lengths& shape, size_t first_axis) {
  size_t elements = 1;
  for (size_t axis = first_axis; axis < shape.size(); ++axis) elements *= shape[axis];
  return elements;
}

std::vector<int64_t> strides_among(const Lengths& shape, const std::vector<bool>& marks,
                                   bool wanted) {
  std::vector<int64_t> strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (marks[axis] == wanted)
      strides[axis] = std::exchange(stride, stride * static_cast<int64_t>(shape[axis]));
  }
  return strides;
}

Id Graph::add(Node node) {
  static_cast<void>(Shape(node.shape));  // refuses one that is too large
  if (elements_in(node.shape) == 0 && node.kind != Node::Kind::table) return table({}, node.shape);
  const auto [entry, is_new] = by_content_.try_emplace(content_of(node), nodes_.size());
  if (!is_new) return entry->second;
  work_out(node);
  nodes_.push_back(std::move(node));
  // Each operation of the language is a few nodes.
  if (nodes_.back().height > 4 * longest_chain) {
    throw InputError(
        fmt::format("the formula is over the limit of {} operations in a chain", longest_chain));
  }
  return entry->second;
}

void Graph::work_out(Node& node) const {
  using Kind = Node::Kind;
  const Lengths& domain = node.reduces() ? node.domain : node.shape;
  size_t largest = most_host_elements;
  node.reads_inputs = node.is_streamed = node.kind == Kind::input;
  node.width = std::max<size_t>(elements_in(domain, 1), 1);
  for (const Id id : node.arguments) {
    const Node& argument = nodes_[id];
    node.is_provisional |= argument.is_provisional;
    node.height = std::max(node.height, argument.height + 1);
    if (argument.is_total() || !argument.is_streamed) {
      largest = std::max(largest, elements_in(argument.shape));
      continue;
    }
    node.is_streamed = true;
    node.reads_inputs |= argument.reads_inputs;
    node.has_row_work |= argument.has_row_work;
    node.skips_rows |=
        argument.skips_rows || (node.kind == Kind::view && argument.reads_inputs &&
                                !node.along.empty() && std::abs(node.along[0].step) > 1);
    if (node.kind == Kind::view && !node.along.empty() && node.along[0].axis == 0) {
      // Rows that are close together are read with those between them.
      const auto step = static_cast<size_t>(std::abs(node.along[0].step));
      node.width = std::max(
          node.width,
          argument.width * (step <= 16 * kib / argument.width ? std::max<size_t>(step, 1) : 1));
    } else if (node.kind == Kind::view) {
      for (size_t axis = 1; axis < node.along.size(); ++axis) {
        const size_t pitch = elements_in(argument.shape, axis + 1) *
                             static_cast<size_t>(std::abs(node.along[axis].step));
        if (node.along[axis].axis == 0 && pitch <= 16 * kib)
          node.width = std::max(node.width, pitch);
      }
    } else if (shares_rows(argument.shape, domain) ||
               ((node.groups || node.kind == Kind::take) && id == node.arguments.back())) {
      node.width = std::max(node.width, argument.width);
    }
  }
  node.is_streamed |= node.kind != Kind::table && elements_in(domain) > largest;
  node.has_row_work |= node.is_streamed && node.reduces() && !node.is_total();
}

Id Graph::table(std::vector<Word> words, Lengths shape) {
  return add({.kind = Node::Kind::table,
              .shape = std::move(shape),
              .table = std::make_shared<const std::vector<Word>>(std::move(words))});
}

Id Graph::position(const Lengths& shape, const std::vector<bool>& counted) {
  Node node{
      .kind = Node::Kind::position, .shape = shape, .strides = strides_among(shape, counted, true)};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!counted[axis]) node.shape[axis] = 1;
  }
  return add(std::move(node));
}

Id Graph::provisional(const Lengths& shape) {
  return add({.kind = Node::Kind::position,
              .shape = shape,
              .strides = std::vector<int64_t>(shape.size()),
              .is_provisional = true});
}

/// A part that has other rows than the whole is worked out beforehand, if it has work within rows,
/// which is done only for those of a step, or if each step would read all that lies between them.
Id Graph::beside_rows_of(const Lengths& whole, Id part) {
  const Node& node = nodes_[part];
  const bool is_apart = !shares_rows(node.shape, whole) && !node.is_total();
  return is_apart && (node.has_row_work || node.skips_rows) ? collect(part) : part;
}

Id Graph::elementwise(Node node) {
  for (const Id id : node.arguments) {
    const Lengths& shape = nodes_[id].shape;
    node.shape.insert(node.shape.begin(), shape.size() - std::min(shape.size(), node.shape.size()),
                      1);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != 1) node.shape[node.shape.size() - shape.size() + axis] = shape[axis];
    }
  }
  for (Id& id : node.arguments) id = beside_rows_of(node.shape, id);
  return add(std::move(node));
}

Id Graph::apply(Op op, Id a, std::optional<Id> b, const std::string& complaint) {
  const Node& left = nodes_[a];
  const Node& right = nodes_[b.value_or(a)];
  if (left.kind != Node::Kind::constant || right.kind != Node::Kind::constant) {
    return elementwise({.kind = Node::Kind::operation,
                        .arguments = {a, b.value_or(a)},
                        .op = op,
                        .complaint = complaint});
  }
  const auto word = apply_once(op, left.word, right.word);
  if (!word) throw InputError(complaint, {.option = "formula"});
  return constant(*word);
}

Id Graph::choose(Id condition, Id if_true, Id if_false) {
  if (nodes_[condition].kind == Node::Kind::constant) {
    const bool is_true = nodes_[condition].word != 0;
    if (nodes_[is_true ? if_false : if_true].shape.empty()) return is_true ? if_true : if_false;
  }
  return elementwise({.kind = Node::Kind::choice, .arguments = {condition, if_true, if_false}});
}

Id Graph::view(Id source, Lengths shape, std::vector<Along> along) {
  const Node& viewed = nodes_[source];
  if (viewed.has_row_work && !viewed.is_total() && along[0].axis != 0) {
    // Of its rows, only those that are seen.
    Lengths seen = viewed.shape;
    std::vector<Along> rows;
    for (size_t axis = 0; axis < seen.size(); ++axis) rows.push_back({axis, 0, 1});
    seen[0] = along[0].axis == Along::nowhere ? 1 : shape[along[0].axis];
    rows[0] = {0, std::exchange(along[0].start, 0), std::exchange(along[0].step, 1)};
    source = collect(view(source, seen, rows));
  }
  return add({.kind = Node::Kind::view,
              .shape = std::move(shape),
              .arguments = {source},
              .along = std::move(along)});
}

Id Graph::take(Id table, Id numbers) {
  Lengths shape = nodes_[table].shape;
  shape[0] = nodes_[numbers].shape[0];
  return add({.kind = Node::Kind::take, .shape = std::move(shape), .arguments = {table, numbers}});
}

Id Graph::reshape(Id source, const Lengths& shape) {
  const Lengths& old = nodes_[source].shape;
  if (old == shape) return source;
  if (elements_in(shape) == 0) return table({}, shape);
  std::vector<Along> along(old.size());
  size_t next = 0;
  for (size_t axis = 0; axis < old.size(); ++axis) {
    // The rows stay the rows, even if there is one.
    if (old[axis] == 1 && (axis > 0 || shape.empty() || shape[0] != 1)) continue;
    while (shape.at(next) != old[axis]) ++next;
    along[axis] = {next++, 0, 1};
  }
  return view(source, shape, std::move(along));
}

/// Each row is a group of its own, and the greatest of one word is that word.
Id Graph::gather(Id source, Id numbers, size_t rows, std::string purpose) {
  const Lengths shape = nodes_[source].shape;
  std::vector<bool> reduced(shape.size());
  reduced[0] = true;
  return reduce({.kind = Node::Kind::fold,
                 .arguments = {source, source, numbers},
                 .accumulator = Accumulator::max,
                 .domain = shape,
                 .reduced = reduced,
                 .groups = rows,
                 .purpose = std::move(purpose)});
}

Id Graph::collect(Id source) {
  const Lengths shape = nodes_[source].shape;
  if (shape.empty()) return reshape(collect(reshape(source, {1})), {});
  return gather(source, position({shape[0]}, {true}), shape[0], "keep a small array");
}

Id Graph::reduce(Node node) {
  node.shape = node.domain;
  for (size_t axis = 0; axis < node.shape.size(); ++axis) {
    if (node.reduced[axis]) node.shape[axis] = 1;
  }
  if (node.groups) node.shape[0] = *node.groups;
  for (size_t i = 0; i + (node.groups ? 1 : 0) < node.arguments.size(); ++i)
    node.arguments[i] = beside_rows_of(node.domain, node.arguments[i]);
  return add(std::move(node));
}

}  // namespace gpubatch::formula
