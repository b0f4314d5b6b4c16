#include "io/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace gpubatch::io {

std::string attribute_of(const TextAttributes& attributes, const std::string& name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? "" : found->second;
}

long double Axis::number(size_t position) const {
  return visit(dtype, [&]<class Stored>(Stored element) {
    std::memcpy(&element, &numbers.at(position * sizeof(Stored)), sizeof(Stored));
    return static_cast<long double>(value_of(element));
  });
}

void Axis::set_numbers(const std::vector<double>& values) {
  dtype = DType::float64;
  numbers.assign(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
}

std::string Axis::shown(size_t position) const {
  if (is_projection) return fmt::format("one edge of {}", name);
  if (!texts.empty()) return fmt::format("'{}'", texts.at(position));
  if (numbers.empty())
    return auxiliary.empty() ? std::to_string(position) : auxiliary.front().shown(position);
  if (dtype == DType::float32) return fmt::format("{}", static_cast<float>(number(position)));
  if (is_float(dtype)) return fmt::format("{}", static_cast<double>(number(position)));
  return fmt::format("{:.0f}", number(position));
}

Axis Axis::at(const std::vector<size_t>& positions) const {
  Axis part{.length = positions.size(),
            .name = name,
            .dtype = dtype,
            .attributes = attributes,
            .digest = digest,
            .is_projection = is_projection,
            .omitted = omitted};
  const size_t size = size_of(dtype);
  for (const size_t position : positions) {
    if (!texts.empty()) part.texts.push_back(texts.at(position));
    if (!numbers.empty()) part.numbers.append(numbers, position * size, size);
    if (!period_starts.empty()) part.period_starts.push_back(period_starts.at(position));
  }
  for (const Axis& coordinate : auxiliary) part.auxiliary.push_back(coordinate.at(positions));
  // Some of the rows are no longer 0, 1, 2 and so on.
  if (digest.of == Digest::Of::row_numbers) part.digest = {};
  return part;
}

const Axis* find_named(const std::vector<Axis>& axes, const std::string& name) {
  const auto found = std::ranges::find(axes, name, &Axis::name);
  return found == axes.end() ? nullptr : &*found;
}

std::vector<Axis> row_axes(const Labels& labels, const Shape& shape) {
  if (shape.axes().empty()) return {};
  if (!labels.axes.empty()) return {labels.axes.begin(), labels.axes.begin() + 1};
  // A list in braces would copy the labels once more.
  std::vector<Axis> axes;
  axes.push_back({.length = shape.rows(), .texts = labels.row_names, .digest = labels.row_digest});
  return axes;
}

std::vector<Axis> column_axes(const Labels& labels, const Shape& shape) {
  if (!labels.axes.empty()) return {labels.axes.begin() + 1, labels.axes.end()};
  std::vector<Axis> axes;
  for (size_t i = 1; i < shape.axes().size(); ++i) axes.push_back({shape.axes()[i]});
  if (axes.size() == 1) axes.front().texts = labels.columns;
  return axes;
}

std::vector<Axis> axes_of(const Labels& labels, const Shape& shape) {
  return grid_labels(row_axes(labels, shape), column_axes(labels, shape)).axes;
}

std::set<std::string> omitted_coordinates(const Labels& labels) {
  std::set<std::string> names;
  for (const Axis& axis : labels.axes) {
    names.insert(axis.omitted.begin(), axis.omitted.end());
    if (axis.digest && !axis.name.empty()) names.insert(axis.name);
    for (const Axis& coordinate : axis.auxiliary) {
      if (coordinate.digest) names.insert(coordinate.name);
    }
  }
  for (const Axis& scalar : labels.scalars) {
    if (!scalar.has_coordinates()) names.insert(scalar.name);
  }
  return names;
}

Labels grid_labels(std::vector<Axis> rows, const std::vector<Axis>& columns) {
  rows.insert(rows.end(), columns.begin(), columns.end());
  return {.axes = std::move(rows)};
}

}  // namespace gpubatch::io
