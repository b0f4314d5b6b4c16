#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "io/formats/coordinates.hpp"
#include "io/formats/hdf5.hpp"
#include "io/formats/hdf5_dataset.hpp"
#include "io/formats/hdf5_metadata.hpp"
#include "io/formats/members.hpp"
#include "io/formats/plain.hpp"
#include "io/read/cast.hpp"

namespace gpubatch::io {
namespace {

using hdf5::checked;

/// Runs calls into the library, whose errors do not name the file.
template <class Step>
auto naming(const SourceFile& source, const Step& step) {
  try {
    return step();
  } catch (const InputError& error) {
    if (std::string_view(error.what()).starts_with(source.path)) throw;
    source.refuse(error.what());
  }
}

std::string group_of(const std::string& member) {
  const size_t slash = member.rfind('/');
  return slash == std::string::npos || slash == 0 ? "/" : member.substr(0, slash);
}

/// NetCDF marks what was never written with a value of its own. To HDF5, that is just a number.
bool is_netcdf(const SourceFile& source, hid_t file, const hdf5::Dataset& dataset,
               const Attributes& attributes) {
  if (source.is_named({".nc", ".nc4"}) || attributes.contains("_Netcdf4Dimid") ||
      attributes.contains("_Netcdf4Coordinates") ||
      checked(GPUBATCH_HDF5(H5Aexists)(file, "_NCProperties")) > 0) {
    return true;
  }
  H5D_fill_value_t status{};
  checked(GPUBATCH_HDF5(H5Pfill_value_defined)(dataset.properties(), &status));
  if (status != H5D_FILL_VALUE_USER_DEFINED || size_of(dataset.dtype()) == 1) return false;
  double fill = 0;
  checked(GPUBATCH_HDF5(H5Pget_fill_value)(dataset.properties(),
                                           hdf5::predefined("H5T_NATIVE_DOUBLE_g"), &fill));
  return fill == 9.969209968386869e36 || fill == -32767 || fill == -2147483647 ||
         (attributes.contains("DIMENSION_LIST") &&
          (fill == 65535 || fill == 4294967295 || std::abs(fill) >= 0x1p63));
}

/// A NetCDF variable is as long as its dimensions, however little of it was written.
Shape netcdf_shape(hid_t file, const hdf5::Dataset& dataset, const Attributes& attributes) {
  std::vector<size_t> lengths = dataset.shape().axes();
  if (dataset.layout() != H5D_CHUNKED || lengths.empty()) return dataset.shape();
  if (text_of(attributes, "CLASS") == "DIMENSION_SCALE")
    lengths[0] = hdf5::dimension_length(dataset.id());
  const std::vector<std::string> scales = hdf5::scales_of(dataset.id(), lengths.size());
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    const auto scale = scales[axis].empty() ? std::nullopt : hdf5::open_dataset(file, scales[axis]);
    if (scale) lengths[axis] = std::max(lengths[axis], hdf5::dimension_length(*scale));
  }
  return Shape(lengths);
}

std::uint64_t netcdf_fill(DType dtype, const Attributes& attributes) {
  const auto given = attributes.find("_FillValue");
  if (given != attributes.end() && !given->second.numbers.empty()) {
    if (const auto fill = nearest_element(given->second.numbers[0], dtype)) return *fill;
  }
  // Bytes have one too, though it does not mark them as missing.
  return default_fill_of(dtype).value_or(dtype == DType::int8    ? 0x81
                                         : dtype == DType::uint8 ? 0xff
                                                                 : 0);
}

ArrayFile array_of(const SourceFile& source, hid_t file, const hdf5::Dataset& dataset,
                   const Attributes& attributes) {
  const bool in_netcdf = is_netcdf(source, file, dataset, attributes);
  const std::string matlab_class = text_of(attributes, "MATLAB_class");
  const hdf5::View view{!matlab_class.empty(), netcdf_fill(dataset.dtype(), attributes)};
  const DType dtype = matlab_class == "logical" && dataset.dtype() == DType::uint8
                          ? DType::boolean
                          : dataset.dtype();
  const Shape shape(
      view.turned((in_netcdf ? netcdf_shape(file, dataset, attributes) : dataset.shape()).axes()));
  const haddr_t offset = GPUBATCH_HDF5(H5Dget_offset)(dataset.id());
  const size_t bytes = shape.elements() * size_of(dataset.dtype());
  const std::optional<bool> big_endian = dataset.is_big_endian();
  ArrayFile array;
  // Plain numbers in one run need no library.
  if (offset != HADDR_UNDEF && big_endian &&
      GPUBATCH_HDF5(H5Dget_storage_size)(dataset.id()) == bytes &&
      hdf5::file_name_of(dataset.id()) == source.path) {
    if (Uint128{offset} + bytes > source.file->stamp().bytes)
      source.refuse("it is damaged or truncated");
    array = plain_array(source, dtype, shape, {offset, *big_endian, view.is_reversed});
  } else {
    array = source.array(hdf5_format.name, dtype, shape);
    array.details = hdf5::pack_view(view);
    array.chunks = ChunkGrid(shape, view.turned(dataset.chunk_extent())).sizes(size_of(dtype), 2);
    // A missing filter shows before the work.
    if (std::array<std::byte, 8> first{}; !dataset.codecs() && dataset.shape().elements() > 0) {
      dataset.read_box(std::vector(shape.axes().size(), Range{0, 1}), first.data());
    }
  }
  follow_conventions(array, attributes, in_netcdf);
  return array;
}

/// The scale of each axis. A scale is its own.
std::vector<std::string> dimensions_of(hid_t dataset, const std::string& path,
                                       const Attributes& attributes, size_t axes) {
  std::vector<std::string> scales = hdf5::scales_of(dataset, axes);
  if (axes > 0 && text_of(attributes, "CLASS") == "DIMENSION_SCALE")
    scales[0] = path.starts_with('/') ? path : '/' + path;
  return scales;
}

/// NetCDF's classic model stores a text as single letters along one more axis.
void find_texts(Coordinate& coordinate, hid_t file, hid_t dataset,
                const std::vector<size_t>& lengths) {
  const hdf5::Handle type(GPUBATCH_HDF5(H5Dget_type)(dataset));
  const bool has_letters = GPUBATCH_HDF5(H5Tget_size)(type) == 1 && !lengths.empty() &&
                           coordinate.dimensions.back() != coordinate.name;
  if (has_letters) coordinate.dimensions.pop_back();
  coordinate.read_texts = [file, path = coordinate.name, width = has_letters ? lengths.back() : 1] {
    const std::vector<std::string> pieces =
        hdf5::strings_of(hdf5::open_dataset(file, path).value());
    std::vector<std::string> texts(pieces.empty() ? 0 : pieces.size() / width);
    for (size_t i = 0; i < pieces.size(); ++i) texts[i / width] += pieces[i];
    return texts;
  };
}

std::optional<Coordinate> coordinate_at(const SourceFile& data, hid_t file,
                                        const std::string& path) {
  auto opened = path.empty() ? std::nullopt : hdf5::open_dataset(file, path);
  if (!opened) return std::nullopt;
  const Attributes attributes = hdf5::attributes_of(*opened);
  if (hdf5::is_bare_dimension(attributes)) return std::nullopt;
  const hdf5::Handle space(GPUBATCH_HDF5(H5Dget_space)(*opened));
  std::array<hsize_t, H5S_MAX_RANK> extent{};
  const int axes = checked(GPUBATCH_HDF5(H5Sget_simple_extent_dims)(space, extent.data(), nullptr));
  const std::vector<size_t> lengths(extent.begin(), extent.begin() + axes);
  Coordinate coordinate{path, dimensions_of(*opened, path, attributes, lengths.size()), attributes};
  const H5T_class_t kind =
      GPUBATCH_HDF5(H5Tget_class)(hdf5::Handle(GPUBATCH_HDF5(H5Dget_type)(*opened)));
  if (kind == H5T_STRING) find_texts(coordinate, file, *opened, lengths);
  if (kind != H5T_INTEGER && kind != H5T_FLOAT) return coordinate;
  SourceFile source = data;
  source.member = path;
  coordinate.numbers = array_of(source, file, hdf5::Dataset(std::move(*opened)), attributes);
  return coordinate;
}

/// A name is looked for in the variable's group, and then in those above it.
std::optional<Coordinate> coordinate_named(const SourceFile& data, hid_t file,
                                           const std::string& name) {
  if (name.starts_with('/')) return coordinate_at(data, file, name);
  for (auto group = "/" / std::filesystem::path(group_of(data.member));;
       group = group.parent_path()) {
    auto coordinate = coordinate_at(data, file, (group / name).lexically_normal());
    if (coordinate || !group.has_relative_path()) return coordinate;
  }
}

void refuse_matlab_objects(const SourceFile& source, const Attributes& attributes) {
  const std::string kind = text_of(attributes, "MATLAB_class");
  if (attributes.contains("MATLAB_empty"))
    source.refuse("it is an empty MATLAB array, which holds no values");
  if (kind == "char" || kind == "string") source.refuse("it is MATLAB text, not numbers");
  if (attributes.contains("MATLAB_object_decode") || kind == "cell") {
    source.refuse(fmt::format("it is a MATLAB {}, not an array of numbers", kind));
  }
}

ArrayFile describe_dataset(const SourceFile& source, hid_t file) {
  auto opened = hdf5::open_dataset(file, source.member);
  const Attributes attributes = opened ? hdf5::attributes_of(*opened) : Attributes{};
  if (!opened || hdf5::is_bare_dimension(attributes)) {
    if (are_sparse_parts(hdf5::children_of(file, source.member))) refuse_sparse(source);
    std::vector<std::string> names;
    for (const Variable& variable : hdf5::variables_of(file)) names.push_back(variable.name);
    refuse_member(source, names);
  }
  refuse_matlab_objects(source, attributes);
  if (source.member.ends_with("data") &&
      are_sparse_parts(hdf5::children_of(file, group_of(source.member))))
    require_sparse_values_wanted(source);
  hdf5::files_of(*opened);  // A missing source shows before the work.
  const hdf5::Dataset dataset(std::move(*opened));
  if (dataset.shape().elements() > 0 && dataset.layout() != H5D_VIRTUAL &&
      GPUBATCH_HDF5(H5Dget_storage_size)(dataset.id()) == 0) {
    source.refuse("no values were ever written to it");
  }
  ArrayFile array = array_of(source, file, dataset, attributes);

  const size_t axes = array.shape.axes().size();
  const std::vector<std::string> scales =
      dimensions_of(dataset.id(), source.member, attributes, axes);
  const std::vector<std::string> labels = hdf5::labels_of(dataset.id(), axes);
  std::vector<Dimension> dimensions;
  for (size_t i = 0; i < axes; ++i)
    dimensions.push_back({scales[i], coordinate_at(source, file, scales[i])});
  read_coordinates(array, source, attributes, dimensions,
                   [&](const std::string& name) { return coordinate_named(source, file, name); });
  for (size_t i = 0; i < axes; ++i) {
    if (array.labels.axes[i].name.empty()) array.labels.axes[i].name = labels[i];
  }
  return array;
}

}  // namespace

ArrayFile describe_hdf5(const SourceFile& source) {
  if (source.is_unpacked) source.refuse("it is HDF5 inside a compressed file; unpack it first");
  return naming(source, [&] {
    const auto lock = hdf5::lock();
    const hdf5::Handle file = hdf5::open_file(source.path);
    if (!source.member.empty()) return describe_dataset(source, file);
    std::vector<Variable> variables = hdf5::variables_of(file);
    // A sparse matrix goes by its group, so that its parts are never offered as arrays.
    std::vector<Variable> offered;
    std::map<std::string, bool> is_sparse;
    for (Variable& variable : variables) {
      const std::string group = group_of(variable.name);
      const bool is_new = !is_sparse.contains(group);
      if (is_new) is_sparse[group] = are_sparse_parts(hdf5::children_of(file, group));
      if (!is_sparse[group]) offered.push_back(std::move(variable));
      if (is_sparse[group] && is_new) offered.push_back({group, {}, false});
    }
    const SourceFile chosen = with_member(source, choose_variable(source, offered));
    return naming(chosen, [&] { return describe_dataset(chosen, file); });
  });
}

std::vector<std::filesystem::path> files_of_hdf5(const ArrayFile& array) {
  const auto lock = hdf5::lock();
  const auto dataset = hdf5::open_dataset(hdf5::open_file(array.path), array.member);
  if (!dataset) hdf5::fail();
  std::vector<std::filesystem::path> files{array.path};
  std::set<std::filesystem::path> seen{array.path};
  for (std::filesystem::path& file : hdf5::files_of(*dataset)) {
    if (seen.insert(file).second) files.push_back(std::move(file));
  }
  return files;
}

}  // namespace gpubatch::io
