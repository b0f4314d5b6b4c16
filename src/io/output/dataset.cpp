#include "io/output/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "io/calendar.hpp"
#include "io/formats/conventions.hpp"
#include "io/read/cast.hpp"

namespace gpubatch::io {
namespace {

void add_word(std::string& words, const std::string& word) {
  words += (words.empty() ? "" : " ") + word;
}

bool can_be_written(const Axis& coordinate) {
  return !coordinate.is_projection && coordinate.has_coordinates() && !coordinate.name.empty();
}

/// Two for each time, or none if the times have moved out of them. Where only some files had any,
/// those are kept whose stamps would otherwise pass for the next period's.
std::vector<double> bounds_of(const Axis& time) {
  const auto scale = time_scale(time.attributes);
  if (!scale || (time.bounds.empty() && time.period_starts.empty())) return {};
  std::vector<double> ends = time.bounds;
  const bool has_all = ends.size() == 2 * time.length;
  ends.resize(2 * time.length);
  for (size_t i = 0; i < time.length; ++i) {
    const auto stamp = scale->instant_at(time.number(i), time.dtype);
    const double at = stamp ? scale->time_at(*stamp) : std::nan("");
    if (!has_all) {
      ends[2 * i] = time.period_starts.empty() ? at : std::fmin(time.period_starts[i], at);
      ends[2 * i + 1] = at;
    }
    const auto [start, end] = std::minmax(ends[2 * i], ends[2 * i + 1]);
    if (at < start || at > end) return {};
  }
  return ends;
}

}  // namespace

bool OutputVariable::operator==(const OutputVariable& other) const {
  return dimensions == other.dimensions && dtype == other.dtype && numbers == other.numbers &&
         std::ranges::equal(texts, other.texts) &&
         attribute_of(attributes, "units") == attribute_of(other.attributes, "units");
}

std::vector<Axis> variable_axes(const Labels& labels, const Shape& shape, const Fields& fields) {
  std::vector<Axis> axes = axes_of(labels, shape);
  if (!fields.list.empty()) axes.pop_back();
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].name.empty())
      axes[i].name = axes[i].texts.empty() ? fmt::format("dim_{}", i) : "column";
  }
  return axes;
}

bool holds_netcdf_fill(Elements elements, size_t count) {
  if (is_float(elements.dtype) || elements.dtype == DType::boolean) return false;
  Packing packing;
  // netCDF4-python masks these two as well, though the C library's tools do not.
  const std::uint64_t of_bytes = elements.dtype == DType::int8 ? 0x81 : 0xff;
  packing.fills = {default_fill_of(elements.dtype).value_or(of_bytes)};
  return packing.misses_any(elements, count);
}

DType widened_for_netcdf(DType dtype, const std::string& file) {
  if (const auto wider = find_dtype('i', 2 * size_of(dtype))) return *wider;
  throw InputError(
      fmt::format("cannot write {}: a value is NetCDF's fill value for {}, which its readers take "
                  "for missing; name it .parquet or .npy",
                  file, name_of(dtype)));
}

OutputDataset::OutputDataset(std::span<const Writing> arrays, const std::string& history,
                             std::string file, bool is_netcdf)
    : file_(std::move(file)), is_netcdf_(is_netcdf) {
  if (!is_netcdf) names_.insert("zarr.json");
  if (!history.empty()) attributes["history"] = history;
  for (const Writing& array : arrays)
    axes_.push_back(variable_axes(array.labels, array.array.shape(), array.fields));
  // Dimensions have the first choice of names, and results the last.
  std::vector<std::vector<size_t>> along(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    for (const Axis& axis : axes_[i]) along[i].push_back(dimension_for(axis, along[i]));
  }
  std::vector<std::string> auxiliary(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    const auto add = [&](const Axis& values, std::vector<size_t> own) {
      if (can_be_written(values)) add_word(auxiliary[i], add_auxiliary(values, std::move(own)));
    };
    for (size_t axis = 0; axis < along[i].size(); ++axis) {
      for (const Axis& values : axes_[i][axis].auxiliary) add(values, {along[i][axis]});
    }
    for (GridCoordinate& grid : grid_coordinates(axes_[i])) {
      std::vector<size_t> own;
      for (const size_t axis : grid.axes) own.push_back(along[i][axis]);
      add(grids_.emplace_back(std::move(grid.cells)), std::move(own));
    }
    for (const Axis& scalar : arrays[i].labels.scalars) add(scalar, {});
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Labels& labels = arrays[i].labels;
    const std::vector<Field>& fields = arrays[i].fields.list;
    std::vector<OutputVariable>& variables = results.emplace_back();
    for (const std::string& name :
         fields.empty() ? std::vector{labels.name} : labels.axes.back().texts) {
      const size_t field = variables.size();
      OutputVariable& variable = variables.emplace_back(OutputVariable{
          unused_name(name.empty() ? "values" : name), along[i], arrays[i].dtype_at(field),
          fields.empty() ? labels.attributes : fields[field].attributes});
      if (!auxiliary[i].empty()) variable.attributes["coordinates"] = auxiliary[i];
      if (is_netcdf && variable.dtype == DType::boolean) variable.attributes["dtype"] = "bool";
    }
  }
}

std::vector<size_t> OutputDataset::lengths_of(const OutputVariable& variable) const {
  std::vector<size_t> lengths;
  lengths.reserve(variable.dimensions.size());
  for (const size_t dimension : variable.dimensions)
    lengths.push_back(dimensions[dimension].length);
  return lengths;
}

std::string OutputDataset::unused_name(std::string name) {
  const auto is_forbidden = [&](char letter) {
    return letter == '/' || (letter == '\\' && !is_netcdf_) || (letter >= 0 && letter < ' ');
  };
  std::ranges::replace_if(name, is_forbidden, '_');
  if (name[0] > 0 && std::isalnum(name[0]) == 0) name[0] = '_';
  // Readers have room for 256 bytes, and some of those are for a suffix.
  size_t length = std::min<size_t>(name.size(), 230);
  while (length > 1 && (static_cast<unsigned char>(name[length]) & 0xc0U) == 0x80U) --length;
  name.resize(length);
  if (name.back() == ' ') name.back() = '_';
  std::string unused = name;
  for (size_t number = 2; !names_.insert(unused).second; ++number)
    unused = fmt::format("{}_{}", name, number);
  return unused;
}

size_t OutputDataset::add_dimension(const std::string& name, size_t length) {
  dimensions.push_back({unused_name(name), length});
  return dimensions.size() - 1;
}

/// Arrays share a dimension where they have the same labels under the same name.
size_t OutputDataset::dimension_for(const Axis& axis, const std::vector<size_t>& in_use) {
  OutputVariable variable = variable_of(axis, {});
  for (const auto& [known, dimension] : known_axes_) {
    if (known->name == axis.name && known->length == axis.length &&
        std::ranges::count(in_use, dimension) == 0 && variable_of(*known, {}) == variable)
      return dimension;
  }
  const size_t dimension = add_dimension(axis.name, axis.length);
  known_axes_.emplace_back(&axis, dimension);
  if (!axis.has_coordinates()) return dimension;
  variable.name = dimensions[dimension].name;
  variable.dimensions = {dimension};
  coordinates.push_back(std::move(variable));
  add_bounds(axis);
  return dimension;
}

OutputVariable OutputDataset::variable_of(const Axis& values, std::vector<size_t> along) const {
  OutputVariable variable{values.name, std::move(along), DType::uint8, {}, {}, values.texts};
  if (!values.texts.empty() || values.numbers.empty()) return variable;
  const Elements own{values.dtype, reinterpret_cast<const std::byte*>(values.numbers.data())};
  variable.dtype = is_float(own.dtype) ? common_type(own.dtype, DType::float32)
                   : is_netcdf_ && holds_netcdf_fill(own, values.length)
                       ? widened_for_netcdf(own.dtype, file_)
                       : own.dtype;
  variable.numbers.resize(values.length * size_of(variable.dtype));
  cast(own, values.length, variable.dtype, reinterpret_cast<std::byte*>(variable.numbers.data()),
       false);
  variable.attributes = values.attributes;
  if (is_netcdf_ && own.dtype == DType::boolean) variable.attributes["dtype"] = "bool";
  return variable;
}

std::string OutputDataset::add_auxiliary(const Axis& values, std::vector<size_t> along) {
  OutputVariable variable = variable_of(values, std::move(along));
  for (const auto& [name, index] : known_auxiliaries_) {
    if (name == values.name && coordinates[index] == variable) return coordinates[index].name;
  }
  known_auxiliaries_.emplace_back(values.name, coordinates.size());
  // Spaces part the names in the attribute that lists it.
  std::ranges::replace(variable.name, ' ', '_');
  std::string name = variable.name = unused_name(variable.name);
  coordinates.push_back(std::move(variable));
  add_bounds(values);
  return name;
}

/// For the coordinate that was added last.
void OutputDataset::add_bounds(const Axis& time) {
  const std::vector<double> ends = bounds_of(time);
  if (ends.empty()) return;
  OutputVariable bounds{unused_name(coordinates.back().name + "_bnds"),
                        coordinates.back().dimensions, DType::float64};
  bounds.numbers.assign(reinterpret_cast<const char*>(ends.data()), ends.size() * sizeof(double));
  if (!bounds_dimension_) bounds_dimension_ = add_dimension("bnds", 2);
  bounds.dimensions.push_back(*bounds_dimension_);
  coordinates.back().attributes["bounds"] = bounds.name;
  // Otherwise xarray takes them for a second result.
  add_word(attributes["coordinates"], bounds.name);
  coordinates.push_back(std::move(bounds));
}

}  // namespace gpubatch::io
