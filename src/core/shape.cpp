#include "core/shape.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch {

Shape::Shape(std::vector<size_t> axes) : axes_(std::move(axes)) {
  size_t bound = 1;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if (__builtin_mul_overflow(bound, std::max<size_t>(axes_[axis], 1), &bound) ||
        bound > max_elements) {
      throw InputError(fmt::format("the shape {} has more than 2^59 elements", to_string(*this)));
    }
    if (axis > 0) columns_ *= axes_[axis];
  }
}

Shape Shape::with_rows(size_t rows) const {
  std::vector<size_t> axes = axes_;
  axes.resize(std::max<size_t>(axes.size(), 1));
  axes.front() = rows;
  return Shape(std::move(axes));
}

bool same_table(const Shape& left, const Shape& right) {
  const auto is_vector = [](const Shape& shape) {
    return shape.rows() == 1 || shape.columns() == 1;
  };
  return left.elements() == right.elements() &&
         (left.rows() == right.rows() || (is_vector(left) && is_vector(right)));
}

Shape parse_shape(std::string_view text) {
  std::vector<size_t> axes;
  try {
    for (const std::string_view axis : split(text, 'x')) axes.push_back(parse_count(axis));
  } catch (const InputError&) {
    throw InputError(fmt::format("'{}' is not a shape such as 60000x784", text));
  }
  return Shape(std::move(axes));
}

std::string to_string(const Shape& shape) {
  return shape.axes().empty() ? "scalar" : fmt::format("{}", fmt::join(shape.axes(), "x"));
}

}  // namespace gpubatch
