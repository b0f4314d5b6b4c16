#pragma once

#include <deque>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "io/output/output_format.hpp"

namespace gpubatch::io {

struct OutputVariable {
  std::string name;
  std::vector<size_t> dimensions;
  DType dtype;
  TextAttributes attributes{};
  // The values of a coordinate, which has the one or the other.
  std::string numbers{};
  std::span<const std::string> texts{};

  bool operator==(const OutputVariable& other) const;
};

/// The arrays of one output as NetCDF and Zarr hold them, under the CF conventions. It refers to
/// their labels.
class OutputDataset {
 public:
  struct Dimension {
    std::string name;
    size_t length;
  };

  /// `file` is its name. In NetCDF, a coordinate has a type that NetCDF's readers take as it is.
  OutputDataset(std::span<const Writing> arrays, const std::string& history, std::string file,
                bool is_netcdf);
  OutputDataset(const OutputDataset&) = delete;
  OutputDataset& operator=(const OutputDataset&) = delete;

  std::vector<Dimension> dimensions;
  std::vector<OutputVariable> coordinates;
  std::vector<std::vector<OutputVariable>> results;  ///< Of each array, one or one for each field.
  TextAttributes attributes;

  /// Its name gets a number if it is taken.
  size_t add_dimension(const std::string& name, size_t length);
  [[nodiscard]] std::vector<size_t> lengths_of(const OutputVariable& variable) const;

 private:
  std::string unused_name(std::string name);
  size_t dimension_for(const Axis& axis, const std::vector<size_t>& in_use);
  [[nodiscard]] OutputVariable variable_of(const Axis& values, std::vector<size_t> along) const;
  /// Gives its name, which is that of an equal one if there is any.
  std::string add_auxiliary(const Axis& values, std::vector<size_t> along);
  void add_bounds(const Axis& time);

  std::string file_;
  bool is_netcdf_;
  std::set<std::string> names_;
  std::vector<std::vector<Axis>> axes_;  // Of each array.
  std::deque<Axis> grids_;
  std::optional<size_t> bounds_dimension_;
  std::vector<std::pair<const Axis*, size_t>> known_axes_;
  std::vector<std::pair<std::string, size_t>> known_auxiliaries_;
};

/// The axes that each variable of an array has, all with names.
std::vector<Axis> variable_axes(const Labels& labels, const Shape& shape, const Fields& fields);

/// Whether some are the value that NetCDF's readers take for missing in an integer.
bool holds_netcdf_fill(Elements elements, size_t count);
/// For integers that hold it. Naming another fill value would have xarray read them as floats.
DType widened_for_netcdf(DType dtype, const std::string& file);

}  // namespace gpubatch::io
