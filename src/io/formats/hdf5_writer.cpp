// NetCDF-4: an HDF5 file in which each dimension is a dimension scale. It holds no times, so the
// same arrays give the same bytes.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>

#include "core/error.hpp"
#include "io/formats/hdf5_library.hpp"
#include "io/output/chunk_store.hpp"
#include "io/read/cast.hpp"

namespace gpubatch::io {
namespace hdf5 {
namespace {

/// The library words its faults for a reader.
void while_writing(const std::string& file, const std::function<void()>& step) try {
  const auto held = lock();
  step();
} catch (const InputError& error) {
  const std::string_view what = error.what();
  throw Error(fmt::format("cannot write {}: HDF5{}", file, what.substr(what.find(':'))));
}

hid_t type_of(DType dtype) {
  const char* kind = is_float(dtype) ? "IEEE_F" : kind_of(dtype) == 'u' ? "STD_U" : "STD_I";
  return predefined(fmt::format("H5T_{}{}LE_g", kind, 8 * size_of(dtype)));
}

Handle text_type(size_t bytes, H5T_cset_t letters = H5T_CSET_ASCII) {
  Handle type(GPUBATCH_HDF5(H5Tcopy)(predefined("H5T_C_S1_g")));
  checked(GPUBATCH_HDF5(H5Tset_size)(type, bytes));
  checked(GPUBATCH_HDF5(H5Tset_cset)(type, letters));
  return type;
}

Handle space_of(const std::vector<size_t>& lengths) {
  const std::vector<hsize_t> sizes(lengths.begin(), lengths.end());
  return Handle(GPUBATCH_HDF5(H5Screate_simple)(narrow<int>(sizes.size()), sizes.data(), nullptr));
}

void set_attribute(hid_t object, const std::string& name, hid_t type,
                   const std::vector<size_t>& lengths, const void* values) {
  const Handle attribute(GPUBATCH_HDF5(H5Acreate2)(object, name.c_str(), type, space_of(lengths),
                                                   H5P_DEFAULT, H5P_DEFAULT));
  checked(GPUBATCH_HDF5(H5Awrite)(attribute, type, values));
}

void set_attributes(hid_t object, const TextAttributes& attributes) {
  for (const auto& [name, text] : attributes)
    set_attribute(object, name, text_type(std::max<size_t>(text.size(), 1)), {}, text.c_str());
}

/// NetCDF lists things in the order of their creation.
constexpr unsigned in_order = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;

Handle creation_properties(const std::string& kind) {
  Handle list(GPUBATCH_HDF5(H5Pcreate)(predefined("H5P_CLS_" + kind + "_CREATE_ID_g")));
  checked(GPUBATCH_HDF5(H5Pset_obj_track_times)(list, false));
  checked(GPUBATCH_HDF5(H5Pset_attr_creation_order)(list, in_order));
  return list;
}

Handle create_file(const std::filesystem::path& path) {
  const Handle creation = creation_properties("FILE");
  checked(GPUBATCH_HDF5(H5Pset_link_creation_order)(creation, in_order));
  const Handle access(GPUBATCH_HDF5(H5Pcreate)(predefined("H5P_CLS_FILE_ACCESS_ID_g")));
  checked(GPUBATCH_HDF5(H5Pset_libver_bounds)(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  // On NFS, the library's lock would meet the one that we hold on the draft.
  checked(GPUBATCH_HDF5(H5Pset_file_locking)(access, false, true));
  constexpr unsigned truncate = 2;  // The macro H5F_ACC_TRUNC calls the library.
  return Handle(GPUBATCH_HDF5(H5Fcreate)(path.c_str(), truncate, creation, access));
}

class Netcdf4Store final : public ChunkStore {
 public:
  Netcdf4Store(AtomicFile& draft, const OutputDataset& dataset, const std::vector<ChunkPlan>& plans)
      : name_(draft.file().name()), dataset_(dataset), plans_(plans) {
    const std::filesystem::path path = draft.name_draft();
    while_writing(name_, [&] {
      file_.emplace(create_file(path));
      set_attributes(*file_, dataset.attributes);
      for (size_t i = 0; i < dataset.dimensions.size(); ++i) add_scale(i);
      for (const OutputVariable& it : dataset.coordinates) {
        if (!is_scale(it)) attach_scales(add_coordinate(it), it);
      }
      for (size_t i = 0; i < plans.size(); ++i) {
        results_.emplace_back();
        for (const OutputVariable& it : dataset.results[i])
          attach_scales(results_[i].emplace_back(add_result(it, plans[i])), it);
      }
      for (const Scale& scale : scales_) list_users(scale);
    });
  }

  void write(size_t array, const Slab& slab) override {
    const OutputChunks& grid = plans_[array].grid;
    const std::vector<Handle>& variables = results_[array];
    while_writing(name_, [&] {
      for (size_t i = 0; i < slab.chunks.size(); ++i) {
        const Handle& variable = variables[i % variables.size()];
        const std::string& bytes = slab.chunks[i];
        if (grid.chunk.empty()) {
          write_whole(variable, type_of(dataset_.results[array][i].dtype), bytes.data());
          continue;
        }
        std::vector<hsize_t> corner;
        for (const size_t place : grid.place_of(slab.first_chunk + i / variables.size()))
          corner.push_back(place * grid.chunk[corner.size()]);
        checked(GPUBATCH_HDF5(H5Dwrite_chunk)(variable, H5P_DEFAULT, 0, corner.data(), bytes.size(),
                                              bytes.data()));
      }
    });
  }

  void finish() override {
    while_writing(name_, [&] {
      // A handle does not tell if closing fails, so nothing may be left to write by then.
      checked(GPUBATCH_HDF5(H5Fflush)(file_.value(), H5F_SCOPE_GLOBAL));
      results_.clear();
      scales_.clear();
      file_.reset();
    });
  }

 private:
  /// An entry of REFERENCE_LIST, with no padding to leave unset.
  struct User {
    hobj_ref_t dataset;
    std::int32_t dimension;
    std::int32_t unused = 0;
  };
  struct Scale {
    Handle dataset;
    hobj_ref_t reference;
    std::vector<User> users{};
  };

  static void write_whole(hid_t variable, hid_t type, const void* values) {
    checked(GPUBATCH_HDF5(H5Dwrite)(variable, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
  }

  [[nodiscard]] bool is_scale(const OutputVariable& coordinate) const {
    return coordinate.dimensions.size() == 1 &&
           dataset_.dimensions[coordinate.dimensions[0]].name == coordinate.name;
  }

  [[nodiscard]] hobj_ref_t reference_to(const std::string& name) const {
    hobj_ref_t reference{};
    checked(GPUBATCH_HDF5(H5Rcreate)(&reference, file_.value(), name.c_str(), H5R_OBJECT, -1));
    return reference;
  }

  [[nodiscard]] Handle create(const OutputVariable& variable, hid_t type, hid_t properties) const {
    Handle made(GPUBATCH_HDF5(H5Dcreate2)(file_.value(), variable.name.c_str(), type,
                                          space_of(dataset_.lengths_of(variable)), H5P_DEFAULT,
                                          properties, H5P_DEFAULT));
    set_attributes(made, variable.attributes);
    return made;
  }

  [[nodiscard]] Handle add_coordinate(const OutputVariable& coordinate) const {
    std::vector<const char*> texts;
    for (const std::string& text : coordinate.texts) texts.push_back(text.c_str());
    const Handle strings = text_type(H5T_VARIABLE, H5T_CSET_UTF8);
    const hid_t type = texts.empty() ? type_of(coordinate.dtype) : hid_t{strings};
    Handle made = create(coordinate, type, creation_properties("DATASET"));
    write_whole(made, type,
                texts.empty() ? static_cast<const void*>(coordinate.numbers.data()) : texts.data());
    return made;
  }

  [[nodiscard]] Handle add_result(const OutputVariable& result, const ChunkPlan& plan) const {
    const Handle properties = creation_properties("DATASET");
    if (!plan.grid.chunk.empty() && plan.shape.elements() > 0) {
      const std::vector<hsize_t> chunk(plan.grid.chunk.begin(), plan.grid.chunk.end());
      checked(GPUBATCH_HDF5(H5Pset_chunk)(properties, narrow<int>(chunk.size()), chunk.data()));
      if (plan.compression == Compression::deflate) {
        checked(GPUBATCH_HDF5(H5Pset_shuffle)(properties));
        checked(GPUBATCH_HDF5(H5Pset_deflate)(properties, compression_level));
      }
    }
    const hid_t type = type_of(result.dtype);
    if (!is_float(result.dtype)) return create(result, type, properties);
    const std::uint64_t fill = exact_element(NAN, result.dtype).value();
    checked(GPUBATCH_HDF5(H5Pset_fill_value)(properties, type, &fill));
    Handle made = create(result, type, properties);
    set_attribute(made, "_FillValue", type, {1}, &fill);
    return made;
  }

  /// A dimension without coordinates is a dataset that is never written, and says so in its NAME.
  void add_scale(size_t dimension) {
    const auto& [name, length] = dataset_.dimensions[dimension];
    const auto own = std::ranges::find(dataset_.coordinates, name, &OutputVariable::name);
    const bool is_bare = own == dataset_.coordinates.end();
    Handle scale = is_bare ? create({name, {dimension}, DType::float32}, type_of(DType::float32),
                                    creation_properties("DATASET"))
                           : add_coordinate(*own);
    // The library of dimension scales expects these two to end in a zero.
    const std::string title =
        is_bare ? fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", length)
                : name;
    set_attributes(scale,
                   {{"CLASS", std::string("DIMENSION_SCALE") + '\0'}, {"NAME", title + '\0'}});
    const auto number = narrow<std::int32_t>(dimension);
    set_attribute(scale, "_Netcdf4Dimid", type_of(DType::int32), {}, &number);
    scales_.push_back({std::move(scale), reference_to(name)});
  }

  void attach_scales(hid_t made, const OutputVariable& variable) {
    if (variable.dimensions.empty()) return;
    std::vector<hvl_t> lists;
    for (const size_t dimension : variable.dimensions) {
      Scale& scale = scales_[dimension];
      scale.users.push_back({reference_to(variable.name), narrow<std::int32_t>(lists.size())});
      lists.push_back({1, &scale.reference});
    }
    const Handle type(GPUBATCH_HDF5(H5Tvlen_create)(predefined("H5T_STD_REF_OBJ_g")));
    set_attribute(made, "DIMENSION_LIST", type, {lists.size()}, lists.data());
  }

  static void list_users(const Scale& scale) {
    if (scale.users.empty()) return;
    const Handle type(GPUBATCH_HDF5(H5Tcreate)(H5T_COMPOUND, sizeof(User)));
    checked(GPUBATCH_HDF5(H5Tinsert)(type, "dataset", offsetof(User, dataset),
                                     predefined("H5T_STD_REF_OBJ_g")));
    checked(GPUBATCH_HDF5(H5Tinsert)(type, "dimension", offsetof(User, dimension),
                                     type_of(DType::int32)));
    set_attribute(scale.dataset, "REFERENCE_LIST", type, {scale.users.size()}, scale.users.data());
  }

  std::string name_;
  const OutputDataset& dataset_;
  const std::vector<ChunkPlan>& plans_;
  std::optional<Handle> file_;
  std::vector<Scale> scales_;
  std::vector<std::vector<Handle>> results_;
};

}  // namespace
}  // namespace hdf5

std::unique_ptr<ChunkStore> netcdf4_store(AtomicFile& file, const OutputDataset& dataset,
                                          const std::vector<ChunkPlan>& plans) {
  return std::make_unique<hdf5::Netcdf4Store>(file, dataset, plans);
}

void require_hdf5_for(const std::string& file) {
  hdf5::while_writing(file, [] {});
}

}  // namespace gpubatch::io
