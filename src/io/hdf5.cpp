#include "io/hdf5.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <list>

#include "core/error.hpp"
#include "io/hdf5_library.hpp"
#include "io/hdf5_packing.hpp"

namespace gpubatch::io {
namespace {

using hdf5::checked;
using hdf5::Handle;

constexpr size_t chunk_cache_bytes = 64 * mib;
constexpr size_t most_open_datasets = 3;

Handle open_hdf5_file(const std::string& path) {
  constexpr unsigned read_only = 0;  // H5F_ACC_RDONLY would call into the library
  return Handle(GPUBATCH_HDF5(H5Fopen)(path.c_str(), read_only, H5P_DEFAULT));
}

std::string list_datasets(hid_t file) {
  constexpr size_t most_listed = 20;
  std::vector<std::string> names;
  const auto note = [](hid_t group, const char* name, const auto*, void* found) -> herr_t {
    auto& list = *static_cast<std::vector<std::string>*>(found);
    const hid_t id = GPUBATCH_HDF5(H5Dopen2)(group, name, H5P_DEFAULT);
    if (id < 0) return 0;  // a group, or a broken link
    const Handle dataset(id);
    list.push_back(list.size() < most_listed ? fmt::format("/{}", name) : "...");
    return list.size() > most_listed ? 1 : 0;
  };
#if H5_VERSION_GE(1, 12, 0)
  checked(GPUBATCH_HDF5(H5Lvisit2)(file, H5_INDEX_NAME, H5_ITER_INC, note, &names));
#else
  checked(GPUBATCH_HDF5(H5Lvisit)(file, H5_INDEX_NAME, H5_ITER_INC, note, &names));
#endif
  return names.empty() ? "it has none" : fmt::format("it has {}", fmt::join(names, ", "));
}

Handle open_dataset(const std::string& path, const std::string& name) {
  const Handle file = open_hdf5_file(path);
  if (name.empty()) {
    throw InputError(fmt::format("name a dataset, as in {}:/NAME; {}", path, list_datasets(file)));
  }
  const Handle access(GPUBATCH_HDF5(H5Pcreate)(hdf5::predefined("H5P_CLS_DATASET_ACCESS_ID_g")));
  constexpr size_t prime_slots = 10007;
  checked(GPUBATCH_HDF5(H5Pset_chunk_cache)(access, prime_slots, chunk_cache_bytes, 0.75));
  const hid_t dataset = GPUBATCH_HDF5(H5Dopen2)(file, name.c_str(), access);
  if (dataset < 0) throw InputError("no such dataset; " + list_datasets(file));
  return Handle(dataset);
}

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
  for (int index = 0; index <= static_cast<int>(DType::float64); ++index) {
    const auto dtype = static_cast<DType>(index);
    if (kind_of(dtype) == kind && size_of(dtype) == size) return dtype;
  }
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

class Dataset {
 public:
  Dataset(const std::string& path, const std::string& name)
      : dataset_(open_dataset(path, name)),
        stored_type_(GPUBATCH_HDF5(H5Dget_type)(dataset_)),
        space_(GPUBATCH_HDF5(H5Dget_space)(dataset_)),
        packing_(dataset_, element_type(stored_type_)),
        dtype_(packing_.is_plain() ? element_type(stored_type_) : DType::float64),
        memory_type_(memory_type(dtype_, stored_type_)),
        axes_(static_cast<size_t>(checked(GPUBATCH_HDF5(H5Sget_simple_extent_ndims)(space_)))) {
    checked(GPUBATCH_HDF5(H5Sget_simple_extent_dims)(space_, axes_.data(), nullptr));
    if (checked(GPUBATCH_HDF5(H5Sget_simple_extent_npoints)(space_)) == 0 && axes_.empty())
      axes_ = {0};
  }

  void describe(ArrayFile& array) const {
    array.dtype = dtype_;
    array.shape = Shape({axes_.begin(), axes_.end()});
    array.storage = Storage::hdf5;
    if (array.shape.elements() == 0) return;
    const size_t bytes = array.shape.elements() * size_of(dtype_);
    const size_t stored_bytes = GPUBATCH_HDF5(H5Dget_storage_size)(dataset_);
    const Handle properties(GPUBATCH_HDF5(H5Dget_create_plist)(dataset_));
    if (stored_bytes == 0 && checked(GPUBATCH_HDF5(H5Pget_layout)(properties)) != H5D_VIRTUAL) {
      throw InputError("no values were ever written to it");
    }
    std::vector<std::byte> first(size_of(dtype_));
    read({0, 1}, first.data());  // shows a missing filter before the work

    // Plain numbers in one run need no library, so every thread can read them at once.
    const haddr_t offset = GPUBATCH_HDF5(H5Dget_offset)(dataset_);
    if (offset != HADDR_UNDEF && stored_bytes == bytes && packing_.is_plain() &&
        checked(GPUBATCH_HDF5(H5Tequal)(stored_type_, memory_type_)) > 0 &&
        file_name() == array.path) {
      array.storage = Storage::binary;
      array.offset = offset;
    }
  }

  void read(Range elements, std::byte* to) const {
    const size_t size = size_of(dtype_);
    for (size_t done = 0; done < elements.count;) {
      done += read_box({elements.first + done, elements.count - done}, to + done * size);
    }
    if (!packing_.is_plain()) packing_.unpack({reinterpret_cast<double*>(to), elements.count});
  }

 private:
  /// Not the file that was opened, if a link led out of it.
  [[nodiscard]] std::string file_name() const {
    std::string name(static_cast<size_t>(checked(GPUBATCH_HDF5(H5Fget_name)(dataset_, nullptr, 0))),
                     '\0');
    checked(GPUBATCH_HDF5(H5Fget_name)(dataset_, name.data(), name.size() + 1));
    return name;
  }

  /// Reads the largest box that begins `elements`, and returns its size.
  size_t read_box(Range elements, std::byte* to) const {
    std::vector<hsize_t> start(axes_.size());
    std::vector<hsize_t> count(axes_.size(), 1);
    size_t size = 1;
    bool whole_axes = true;
    for (size_t axis = axes_.size(), index = elements.first; axis-- > 0; index /= axes_[axis]) {
      start[axis] = index % axes_[axis];
      if (!whole_axes) continue;
      count[axis] = std::min<hsize_t>(axes_[axis] - start[axis], elements.count / size);
      size *= count[axis];
      whole_axes = count[axis] == axes_[axis];
    }
    if (!axes_.empty()) {
      checked(GPUBATCH_HDF5(H5Sselect_hyperslab)(space_, H5S_SELECT_SET, start.data(), nullptr,
                                                 count.data(), nullptr));
    }
    // With the shape of the selection, which the library copies far faster than a flat one.
    const Handle box(
        GPUBATCH_HDF5(H5Screate_simple)(narrow<int>(count.size()), count.data(), nullptr));
    checked(GPUBATCH_HDF5(H5Dread)(dataset_, memory_type_, box, space_, H5P_DEFAULT, to));
    return size;
  }

  Handle dataset_;
  Handle stored_type_;
  Handle space_;
  hdf5::Packing packing_;
  DType dtype_;
  Handle memory_type_;
  std::vector<hsize_t> axes_;
};

/// The last few stay open, so that a chunk is not inflated anew for each read.
const Dataset& cached_dataset(const ArrayFile& array) {
  static std::list<std::pair<std::string, Dataset>> open;
  const std::string key =
      fmt::format("{}:{}:{}", array.stamp.modified_nanoseconds, array.path, array.dataset);
  const auto found =
      std::find_if(open.begin(), open.end(), [&](const auto& entry) { return entry.first == key; });
  if (found != open.end()) {
    open.splice(open.begin(), open, found);
  } else {
    if (open.size() == most_open_datasets) open.pop_back();
    open.emplace_front(key, Dataset(array.path, array.dataset));
  }
  return open.front().second;
}

template <class Use>
void with_hdf5(const ArrayFile& array, const Use& use) {
  try {
    const auto lock = hdf5::lock();
    use();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}{}{}: {}", array.path, array.dataset.empty() ? "" : ":",
                                 array.dataset, error.what()));
  }
}

}  // namespace

ArrayFile describe_hdf5(const File& file, const std::string& dataset) {
  ArrayFile array{file.name(), file.stamp(), DType::float64, Shape()};
  array.dataset = dataset;
  with_hdf5(array, [&] { Dataset(array.path, dataset).describe(array); });
  return array;
}

void read_hdf5(const ArrayFile& array, Range elements, std::byte* to) {
  with_hdf5(array, [&] { cached_dataset(array).read(elements, to); });
}

}  // namespace gpubatch::io
