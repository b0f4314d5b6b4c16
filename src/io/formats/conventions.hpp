#pragma once

#include <map>

#include "io/format.hpp"

// What NetCDF, HDF5 and Zarr have in common: variables with attributes and named axes, under the
// CF conventions.
namespace gpubatch::io {

/// A text, or numbers.
struct Attribute {
  std::string text{};
  std::vector<long double> numbers{};
  std::optional<DType> float_type{};  // Of the numbers, if they were stored as floats.
};
using Attributes = std::map<std::string, Attribute>;
/// No convention asks for more.
inline constexpr size_t most_attribute_numbers = 64;

std::string text_of(const Attributes& attributes, const std::string& name);
/// "t" of "/group/t".
std::string last_part(const std::string& path);

/// The element that NetCDF leaves where nothing was written. Bytes have none.
std::optional<std::uint64_t> default_fill_of(DType dtype);

/// Sets the array's packing, name and units. With `default_fill`, NetCDF's own value marks what is
/// missing unless the attributes give another.
void follow_conventions(ArrayFile& array, const Attributes& attributes, bool default_fill);

/// All the elements of a small array.
std::string read_whole(const ArrayFile& array, const SourceFile& source);
/// Texts that are padded with zeros to one length.
std::vector<std::string> fixed_width_texts(std::string_view bytes, size_t width);

struct Variable {
  std::string name;
  Attributes attributes;
  bool is_axis;  ///< True if it holds the coordinates of an axis.
};

/// The one that the user named, or else the only one that holds data: no axis, and not another's
/// bounds, coordinates or grid.
std::string choose_variable(const SourceFile& source, const std::vector<Variable>& variables);

}  // namespace gpubatch::io
