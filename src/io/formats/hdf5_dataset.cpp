#include "io/formats/hdf5_dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/dtype.hpp"
#include "core/error.hpp"

namespace gpubatch::io::hdf5 {
namespace {

constexpr H5Z_filter_t lzf_filter = 32000;

DType element_type(hid_t type) {
  const H5T_class_t type_class = GPUBATCH_HDF5(H5Tget_class)(type);
  const size_t size = GPUBATCH_HDF5(H5Tget_size)(type);
  char kind = type_class == H5T_FLOAT ? 'f' : '?';
  if (type_class == H5T_INTEGER) {
    kind = checked(GPUBATCH_HDF5(H5Tget_sign)(type)) == H5T_SGN_NONE ? 'u' : 'i';
  } else if (type_class == H5T_ENUM) {  // as h5py stores bool
    std::int64_t truth = 0;
    if (size == 1 && GPUBATCH_HDF5(H5Tenum_valueof)(type, "TRUE", &truth) >= 0 && truth == 1 &&
        GPUBATCH_HDF5(H5Tget_nmembers)(type) == 2) {
      kind = 'b';
    }
  }
  if (const auto dtype = find_dtype(kind, size)) return *dtype;
  throw InputError(fmt::format("it holds {}, not bool, integers or float16, 32 or 64",
                               type_class == H5T_COMPOUND ? "a compound type"
                               : type_class == H5T_STRING ? "strings"
                                                          : "an unsupported type"));
}

Handle memory_type(DType dtype, hid_t stored_type) {
  const auto copy = [](hid_t type) { return Handle(GPUBATCH_HDF5(H5Tcopy)(type)); };
  if (dtype == DType::boolean) return copy(stored_type);
  if (dtype == DType::float16) {
    Handle half = copy(hdf5::predefined("H5T_IEEE_F32LE_g"));
    checked(GPUBATCH_HDF5(H5Tset_fields)(half, 15, 10, 5, 0, 10));
    checked(GPUBATCH_HDF5(H5Tset_size)(half, 2));
    checked(GPUBATCH_HDF5(H5Tset_ebias)(half, 15));
    return half;
  }
  const char* family = is_float(dtype) ? "IEEE_F" : kind_of(dtype) == 'u' ? "STD_U" : "STD_I";
  return copy(hdf5::predefined(fmt::format("H5T_{}{}LE_g", family, 8 * size_of(dtype))));
}

Shape shape_of(hid_t space) {
  std::vector<hsize_t> axes(
      static_cast<size_t>(checked(GPUBATCH_HDF5(H5Sget_simple_extent_ndims)(space))));
  checked(GPUBATCH_HDF5(H5Sget_simple_extent_dims)(space, axes.data(), nullptr));
  if (axes.empty() && checked(GPUBATCH_HDF5(H5Sget_simple_extent_npoints)(space)) == 0) axes = {0};
  return Shape({axes.begin(), axes.end()});
}

/// h5py's filter, for the datasets that the library has to decode. Its third value is a chunk's
/// size.
size_t undo_lzf(unsigned /*flags*/, size_t count, const unsigned* values, size_t bytes,
                size_t* room, void** data) {
  if (count < 3 || values[2] > largest_chunk_bytes) return 0;
  const size_t most = largest_encoded(values[2]);
  void* decoded = GPUBATCH_HDF5(H5allocate_memory)(most, false);
  size_t size = 0;
  try {
    if (decoded == nullptr) return 0;
    size = decode(Codec::lzf, {static_cast<const std::byte*>(*data), bytes},
                  {static_cast<std::byte*>(decoded), most}, 1);
    std::swap(*data, decoded);
    *room = most;
  } catch (const DamagedData&) {
    size = 0;
  }
  return GPUBATCH_HDF5(H5free_memory)(decoded) < 0 ? 0 : size;
}

}  // namespace

Handle open_file(const std::string& path) {
  static const H5Z_class2_t lzf{H5Z_CLASS_T_VERS, lzf_filter, 0,       1, "lzf",
                                nullptr,          nullptr,    undo_lzf};
  [[maybe_unused]] static const herr_t registered = checked(GPUBATCH_HDF5(H5Zregister)(&lzf));
  constexpr unsigned read_only = 0;  // H5F_ACC_RDONLY would call into the library
  return Handle(GPUBATCH_HDF5(H5Fopen)(path.c_str(), read_only, H5P_DEFAULT));
}

std::optional<Handle> open_dataset(hid_t place, const std::string& name) {
  const hid_t dataset = GPUBATCH_HDF5(H5Dopen2)(place, name.c_str(), H5P_DEFAULT);
  return dataset < 0 ? std::nullopt : std::optional(Handle(dataset));
}

Dataset::Dataset(Handle dataset)
    : dataset_(std::move(dataset)),
      properties_(GPUBATCH_HDF5(H5Dget_create_plist)(dataset_)),
      stored_type_(GPUBATCH_HDF5(H5Dget_type)(dataset_)),
      space_(GPUBATCH_HDF5(H5Dget_space)(dataset_)),
      dtype_(element_type(stored_type_)),
      memory_type_(memory_type(dtype_, stored_type_)),
      shape_(shape_of(space_)) {}

H5D_layout_t Dataset::layout() const { return checked(GPUBATCH_HDF5(H5Pget_layout)(properties_)); }

std::optional<bool> Dataset::is_big_endian() const {
  const auto is_stored_type = [&](hid_t type) {
    return checked(GPUBATCH_HDF5(H5Tequal)(stored_type_, type)) > 0;
  };
  if (is_stored_type(memory_type_)) return false;
  const Handle turned(GPUBATCH_HDF5(H5Tcopy)(memory_type_));
  checked(GPUBATCH_HDF5(H5Tset_order)(turned, H5T_ORDER_BE));
  return is_stored_type(turned) ? std::optional(true) : std::nullopt;
}

std::vector<size_t> Dataset::chunk_extent() const {
  if (layout() != H5D_CHUNKED) {
    std::vector<size_t> extent = shape_.axes();
    size_t room = 4 * mib / size_of(dtype_);
    for (size_t axis = extent.size(); axis-- > 0; room /= extent[axis]) {
      extent[axis] = std::clamp<size_t>(extent[axis], 1, room);
    }
    return extent;
  }
  std::vector<hsize_t> extent(shape_.axes().size());
  checked(GPUBATCH_HDF5(H5Pget_chunk)(properties_, narrow<int>(extent.size()), extent.data()));
  const Shape chunk({extent.begin(), extent.end()});
  if (chunk.elements() == 0) throw InputError("its chunks are empty");
  require_chunk_within_limit(Uint128{chunk.elements()} * size_of(dtype_), "it");
  return chunk.axes();
}

std::optional<std::vector<Codec>> Dataset::codecs() const {
  static const std::map<H5Z_filter_t, Codec> known{{H5Z_FILTER_DEFLATE, Codec::zlib},
                                                   {H5Z_FILTER_SHUFFLE, Codec::shuffle},
                                                   {lzf_filter, Codec::lzf},
                                                   {32001, Codec::blosc},
                                                   {32015, Codec::zstd}};
  if (layout() != H5D_CHUNKED) return std::nullopt;
  unsigned edges_differ = 0;
  checked(GPUBATCH_HDF5(H5Pget_chunk_opts)(properties_, &edges_differ));
  std::vector<Codec> codecs;
  const auto filters = static_cast<unsigned>(checked(GPUBATCH_HDF5(H5Pget_nfilters)(properties_)));
  for (unsigned i = 0; i < filters; ++i) {
    const H5Z_filter_t filter = checked(GPUBATCH_HDF5(H5Pget_filter2)(
        properties_, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr));
    if (known.contains(filter)) codecs.push_back(known.at(filter));
  }
  if (codecs.size() < filters || edges_differ != 0 || !is_big_endian().has_value())
    return std::nullopt;
  return codecs;
}

size_t Dataset::read_encoded(const std::vector<Range>& box, size_t most_bytes, DecodeBuffers& work,
                             std::uint32_t& skipped) const {
  std::vector<hsize_t> corner(box.size());
  std::ranges::transform(box, corner.begin(), &Range::first);
  hsize_t bytes = 0;
  // It fails for a chunk that was never written. Whether that is why, read_box will show.
  if (GPUBATCH_HDF5(H5Dget_chunk_storage_size)(dataset_, corner.data(), &bytes) < 0 || bytes == 0)
    return 0;
  if (bytes > most_bytes) throw DamagedData("it is too long");
  std::byte* to = work.buffer(0, bytes).data();
#if H5_VERSION_GE(2, 0, 0)
  size_t room = bytes;
  checked(GPUBATCH_HDF5(H5Dread_chunk2)(dataset_, H5P_DEFAULT, corner.data(), &skipped, to, &room));
#else
  checked(GPUBATCH_HDF5(H5Dread_chunk)(dataset_, H5P_DEFAULT, corner.data(), &skipped, to));
#endif
  return bytes;
}

void Dataset::read_box(const std::vector<Range>& box, std::byte* to) const {
  const size_t rank = shape_.axes().size();
  std::vector<hsize_t> start(rank);
  std::vector<hsize_t> extent(rank);
  std::vector<hsize_t> count(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    start[axis] = box[axis].first;
    extent[axis] = box[axis].count;
    count[axis] = std::min(box[axis].end(), shape_.axes()[axis]) - box[axis].first;
  }
  // With the shape of the selection, which the library copies far faster than a flat one.
  const Handle memory(GPUBATCH_HDF5(H5Screate_simple)(narrow<int>(rank), extent.data(), nullptr));
  const auto select = [&](hid_t space, const std::vector<hsize_t>& corner) {
    checked(GPUBATCH_HDF5(H5Sselect_hyperslab)(space, H5S_SELECT_SET, corner.data(), nullptr,
                                               count.data(), nullptr));
  };
  if (rank > 0) {
    select(space_, start);
    select(memory, std::vector<hsize_t>(rank));
  }
  checked(GPUBATCH_HDF5(H5Dread)(dataset_, memory_type_, memory, space_, H5P_DEFAULT, to));
}

}  // namespace gpubatch::io::hdf5
