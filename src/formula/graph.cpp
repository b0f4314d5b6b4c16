#include "formula/graph.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <typeinfo>
#include <utility>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "formula/language/syntax.hpp"
#include "formula/operator.hpp"

namespace gpubatch::formula {
namespace {

std::string content_of(const Node& node) {
  const Operator& op = *node.op;
  return fmt::format("{} {} {} {} {} {}", typeid(op).name(), node.shape, node.arguments,
                     node.dtype ? name_of(*node.dtype) : "", node.is_provisional, op.parameters());
}

bool shares_rows(const Lengths& part, const Lengths& whole) {
  return part.size() == whole.size() && !part.empty() && part[0] == whole[0];
}

}  // namespace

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

std::vector<int64_t> row_order(const Lengths& shape) {
  return strides_among(shape, std::vector<bool>(shape.size()), false);
}

const Lengths& Node::domain() const { return op->domain(*this); }

Id Graph::add(Node node) {
  static_cast<void>(Shape(node.shape));  // refuses one that is too large
  if (elements_in(node.shape) == 0 && !node.op->literal()) return table({}, node.shape);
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
  const Lengths& domain = node.domain();
  size_t largest = most_host_elements;
  node.width = std::max<size_t>(elements_in(domain, 1), 1);
  for (const Id id : node.arguments) {
    const Node& argument = nodes_[id];
    node.is_provisional |= argument.is_provisional;
    node.height = std::max(node.height, argument.height + 1);
    if (!argument.flows()) {
      largest = std::max(largest, elements_in(argument.shape));
      continue;
    }
    node.is_streamed = true;
    node.reads_inputs |= argument.reads_inputs;
    node.has_row_work |= argument.has_row_work;
    node.skips_rows |= argument.skips_rows;
    if (shares_rows(argument.shape, domain)) node.width = std::max(node.width, argument.width);
  }
  node.is_streamed |= elements_in(domain) > largest;
  node.op->work_out(*this, node);
}

bool Graph::is_stored(Id id) const { return nodes_[id].op->is_stored(); }

Table Graph::literal(Id id) const { return nodes_[id].op->literal(); }

/// A part that has other rows than the whole is worked out beforehand, if it has work within rows,
/// which is done only for those of a step, or if each step would read all that lies between them.
Id Graph::beside_rows_of(const Lengths& whole, Id part) {
  const Node& node = nodes_[part];
  const bool is_apart = !shares_rows(node.shape, whole) && !node.is_total;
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

}  // namespace gpubatch::formula
