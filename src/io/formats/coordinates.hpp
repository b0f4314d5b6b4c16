#pragma once

#include <functional>

#include "io/formats/conventions.hpp"

// The coordinates of a variable in NetCDF, HDF5 or Zarr: those of its axes, and those that its
// `coordinates` attribute names.
namespace gpubatch::io {

/// A variable that holds coordinates. One that has neither numbers nor texts cannot be decoded.
struct Coordinate {
  std::string name;
  std::vector<std::string> dimensions;
  Attributes attributes{};
  std::optional<ArrayFile> numbers{};
  std::function<std::vector<std::string>()> read_texts{};
  // Tells one that cannot be decoded from others. Without it, that agrees only with itself.
  std::function<std::uint64_t()> hash_stored_bytes{};
};
/// Looks a name up as the format does, from the group of the variable that is being described.
using FindCoordinate = std::function<std::optional<Coordinate>(const std::string& name)>;

struct Dimension {
  std::string name;
  std::optional<Coordinate> coordinate{};
};

/// Gives the array its axes and its scalar coordinates. Texts along the second of two axes are its
/// column names too.
void read_coordinates(ArrayFile& array, const SourceFile& source, const Attributes& attributes,
                      const std::vector<Dimension>& dimensions, const FindCoordinate& find);

}  // namespace gpubatch::io
