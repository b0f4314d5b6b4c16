#include "io/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "core/hash.hpp"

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
    for (size_t end = 0; end < 2 && !bounds.empty(); ++end)
      part.bounds.push_back(bounds.at(2 * position + end));
  }
  for (const Axis& coordinate : auxiliary) part.auxiliary.push_back(coordinate.at(positions));
  for (const GridAxis& grid : grids) {
    GridAxis& kept = part.grids.emplace_back(
        GridAxis{grid.name, grid.hash, grid.number, grid.rank, {}, grid.cells});
    for (const size_t position : positions) kept.offsets.push_back(grid.offsets.at(position));
  }
  // Some of the rows are no longer 0, 1, 2 and so on.
  if (digest.of == Digest::Of::row_numbers) part.digest = {};
  return part;
}

const Axis* find_named(const std::vector<Axis>& axes, const std::string& name) {
  const auto found = std::ranges::find(axes, name, &Axis::name);
  return found == axes.end() ? nullptr : &*found;
}

namespace {

/// The coordinate that begins with `first`, unless one of its axes is gone.
std::optional<GridCoordinate> grid_from(const GridAxis& first, const std::vector<Axis>& axes) {
  GridCoordinate whole;
  std::vector<size_t> cells{0};
  for (size_t number = 0; number < first.rank; ++number) {
    const auto is_next = [&](const GridAxis& grid) {
      return grid.name == first.name && grid.hash == first.hash && grid.number == number;
    };
    const auto axis = std::ranges::find_if(
        axes, [&](const Axis& it) { return std::ranges::any_of(it.grids, is_next); });
    if (axis == axes.end()) return std::nullopt;
    const std::vector<size_t>& offsets = std::ranges::find_if(axis->grids, is_next)->offsets;
    if (offsets.size() != axis->length) return std::nullopt;
    std::vector<size_t> longer;
    for (const size_t start : cells) {
      for (const size_t offset : offsets) longer.push_back(start + offset);
    }
    cells = std::move(longer);
    whole.axes.push_back(static_cast<size_t>(axis - axes.begin()));
  }
  whole.cells = first.cells->at(cells);
  whole.cells.name = first.name;
  return whole;
}

}  // namespace

std::vector<GridCoordinate> grid_coordinates(const std::vector<Axis>& axes) {
  std::vector<GridCoordinate> found;
  std::set<std::string> names;
  for (const Axis& axis : axes) {
    for (const GridAxis& grid : axis.grids) {
      auto whole = grid.cells ? grid_from(grid, axes) : std::nullopt;
      if (whole && names.insert(grid.name).second) found.push_back(std::move(*whole));
    }
  }
  return found;
}

void add_coordinate(const std::vector<Axis*>& axes, Axis cells) {
  if (axes.size() == 1) return axes[0]->auxiliary.push_back(std::move(cells));
  const auto shared = std::make_shared<const Axis>(std::move(cells));
  const std::uint64_t hash = hash_of(shared->numbers);
  for (size_t number = axes.size(), stride = 1; number-- > 0; stride *= axes[number]->length) {
    GridAxis grid{shared->name, hash, number, axes.size(), {}, number == 0 ? shared : nullptr};
    for (size_t i = 0; i < axes[number]->length; ++i) grid.offsets.push_back(i * stride);
    axes[number]->grids.push_back(std::move(grid));
  }
}

void drop_coordinate(Axis& axis, const std::string& name) {
  const auto has_name = [&](const auto& coordinate) { return coordinate.name == name; };
  std::erase_if(axis.auxiliary, has_name);
  std::erase_if(axis.grids, has_name);
  std::erase(axis.omitted, name);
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
