#include "io/formats/hdf5_metadata.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "core/atomic_file.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "io/formats/hdf5_dataset.hpp"

namespace gpubatch::io::hdf5 {
namespace {

/// Calls a function that gives a text's length when it has no room for the text.
template <class Get>
std::string text_from(const Get& get) {
  std::string text(static_cast<size_t>(checked(get(nullptr, 0))), '\0');
  checked(get(text.data(), text.size() + 1));
  return text;
}

size_t points_in(hid_t space) {
  return static_cast<size_t>(checked(GPUBATCH_HDF5(H5Sget_simple_extent_npoints)(space)));
}

template <class Read>
std::vector<std::string> read_strings(hid_t type, size_t count, const Read& read) {
  constexpr size_t most_bytes = 256 * mib;
  const size_t width = GPUBATCH_HDF5(H5Tget_size)(type);
  if (GPUBATCH_HDF5(H5Tget_class)(type) != H5T_STRING || count == 0 || count > most_coordinates ||
      count * width > most_bytes) {
    return {};
  }
  if (checked(GPUBATCH_HDF5(H5Tis_variable_str)(type)) == 0) {
    std::string bytes(count * width, '\0');
    checked(read(bytes.data()));
    return fixed_width_texts(bytes, width);
  }
  std::vector<char*> pointers(count);
  checked(read(pointers.data()));
  std::vector<std::string> texts;
  for (char* pointer : pointers) {
    texts.emplace_back(pointer == nullptr ? "" : pointer);
    checked(GPUBATCH_HDF5(H5free_memory)(pointer));
  }
  return texts;
}

std::vector<std::string> strings_in_attribute(hid_t attribute) {
  const Handle type(GPUBATCH_HDF5(H5Aget_type)(attribute));
  return read_strings(type, points_in(Handle(GPUBATCH_HDF5(H5Aget_space)(attribute))),
                      [&](void* to) { return GPUBATCH_HDF5(H5Aread)(attribute, type, to); });
}

Attribute read_attribute(hid_t attribute) {
  if (const auto texts = strings_in_attribute(attribute); !texts.empty()) return {texts.front()};
  const Handle type(GPUBATCH_HDF5(H5Aget_type)(attribute));
  const size_t count = points_in(Handle(GPUBATCH_HDF5(H5Aget_space)(attribute)));
  const H5T_class_t kind = GPUBATCH_HDF5(H5Tget_class)(type);
  if ((kind != H5T_INTEGER && kind != H5T_FLOAT) || count == 0 || count > most_attribute_numbers)
    return {};
  const auto read_as = [&]<class Number>(Number, const char* native) -> Attribute {
    std::vector<Number> numbers(count);
    checked(GPUBATCH_HDF5(H5Aread)(attribute, predefined(native), numbers.data()));
    return {"", {numbers.begin(), numbers.end()}};
  };
  if (kind == H5T_FLOAT) {
    Attribute floats = read_as(double{}, "H5T_NATIVE_DOUBLE_g");
    floats.float_type =
        GPUBATCH_HDF5(H5Tget_size)(type) == sizeof(float) ? DType::float32 : DType::float64;
    return floats;
  }
  if (checked(GPUBATCH_HDF5(H5Tget_sign)(type)) == H5T_SGN_NONE)
    return read_as(std::uint64_t{}, "H5T_NATIVE_UINT64_g");
  return read_as(std::int64_t{}, "H5T_NATIVE_INT64_g");
}

/// A callback for the library's iterators, which must see no exception.
template <class Info>
herr_t note_name(hid_t /*place*/, const char* name, const Info* /*info*/, void* names) noexcept {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

/// The places where the library looks for a source, in its order.
std::vector<std::filesystem::path> places_of_source(const std::filesystem::path& name,
                                                    const std::filesystem::path& own_file) {
  if (name == ".") return {own_file};
  std::vector<std::filesystem::path> places;
  if (name.is_absolute()) places.push_back(name);
  const std::filesystem::path relative = name.is_absolute() ? name.filename() : name;
  const std::string prefixes = environment("HDF5_VDS_PREFIX").value_or("");
  for (const std::string_view prefix : split(prefixes, ':')) {
    constexpr std::string_view origin = "${ORIGIN}";
    const std::string folder =
        prefix.starts_with(origin)
            ? std::filesystem::absolute(own_file).parent_path().string().append(
                  prefix.substr(origin.size()))
            : std::string(prefix);
    if (!folder.empty()) places.push_back(folder / relative);
  }
  places.insert(places.end(),
                {own_file.parent_path() / relative, relative, folder_of(own_file) / relative});
  return places;
}

void add_files_of(hid_t dataset, size_t depth, std::vector<std::filesystem::path>& files) {
  files.emplace_back(file_name_of(dataset));
  const Handle properties(GPUBATCH_HDF5(H5Dget_create_plist)(dataset));
  if (checked(GPUBATCH_HDF5(H5Pget_layout)(properties)) != H5D_VIRTUAL) return;
  if (depth == 0) throw InputError("its virtual datasets are nested too deeply");
  size_t count = 0;
  checked(GPUBATCH_HDF5(H5Pget_virtual_count)(properties, &count));
  for (size_t i = 0; i < count; ++i) {
    const std::string file = text_from([&](char* to, size_t room) {
      return GPUBATCH_HDF5(H5Pget_virtual_filename)(properties, i, to, room);
    });
    const std::string name = text_from([&](char* to, size_t room) {
      return GPUBATCH_HDF5(H5Pget_virtual_dsetname)(properties, i, to, room);
    });
    if ((file + name).find("%b") != std::string::npos) continue;  // as many as there are
    const auto places = places_of_source(file, file_name_of(dataset));
    const auto found =
        std::ranges::find_if(places, [](const auto& path) { return stamp_of(path).has_value(); });
    std::optional<Handle> source;
    try {
      if (found != places.end()) source = open_dataset(open_file(*found), name);
    } catch (const InputError& error) {
      throw InputError(fmt::format("it is virtual, and its source is {}: {}", file, error.what()));
    }
    if (!source)
      throw InputError(fmt::format("it is virtual, and its source {}:{} is missing", file, name));
    add_files_of(*source, depth - 1, files);
  }
}

/// A dataset's length along an axis, or 0 if it has no such axis.
size_t length_along(hid_t dataset, size_t axis) {
  std::array<hsize_t, H5S_MAX_RANK> lengths{};
  checked(GPUBATCH_HDF5(H5Sget_simple_extent_dims)(Handle(GPUBATCH_HDF5(H5Dget_space)(dataset)),
                                                   lengths.data(), nullptr));
  return axis < lengths.size() ? lengths.at(axis) : 0;
}

}  // namespace

Attributes attributes_of(hid_t object) {
  std::vector<std::string> names;
  checked(
      GPUBATCH_HDF5(H5Aiterate2)(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, note_name, &names));
  Attributes attributes;
  for (const std::string& name : names) {
    attributes[name] =
        read_attribute(Handle(GPUBATCH_HDF5(H5Aopen)(object, name.c_str(), H5P_DEFAULT)));
  }
  return attributes;
}

std::vector<Variable> variables_of(hid_t file) {
  std::vector<std::string> names;
#if H5_VERSION_GE(1, 12, 0)
  checked(GPUBATCH_HDF5(H5Lvisit2)(file, H5_INDEX_NAME, H5_ITER_INC, note_name, &names));
#else
  checked(GPUBATCH_HDF5(H5Lvisit)(file, H5_INDEX_NAME, H5_ITER_INC, note_name, &names));
#endif
  // More than a message lists, and than a file of one variable has coordinates.
  constexpr size_t most_variables = 1000;
  std::vector<Variable> variables;
  for (size_t i = 0; i < names.size() && variables.size() < most_variables; ++i) {
    const auto dataset = open_dataset(file, names[i]);
    if (!dataset) continue;  // a group, or a broken link
    const Attributes attributes = attributes_of(*dataset);
    if (is_bare_dimension(attributes)) continue;
    variables.push_back(
        {'/' + names[i], attributes, text_of(attributes, "CLASS") == "DIMENSION_SCALE"});
  }
  return variables;
}

std::vector<std::string> children_of(hid_t file, const std::string& group) {
  const hid_t id = GPUBATCH_HDF5(H5Gopen2)(file, group.c_str(), H5P_DEFAULT);
  if (id < 0) return {};
  const Handle opened(id);
  std::vector<std::string> names;
#if H5_VERSION_GE(1, 12, 0)
  checked(
      GPUBATCH_HDF5(H5Literate2)(opened, H5_INDEX_NAME, H5_ITER_INC, nullptr, note_name, &names));
#else
  checked(
      GPUBATCH_HDF5(H5Literate)(opened, H5_INDEX_NAME, H5_ITER_INC, nullptr, note_name, &names));
#endif
  return names;
}

std::vector<std::string> scales_of(hid_t dataset, size_t axes) {
  std::vector<std::string> names(axes);
  if (checked(GPUBATCH_HDF5(H5Aexists)(dataset, "DIMENSION_LIST")) == 0) return names;
  const Handle attribute(GPUBATCH_HDF5(H5Aopen)(dataset, "DIMENSION_LIST", H5P_DEFAULT));
  if (points_in(Handle(GPUBATCH_HDF5(H5Aget_space)(attribute))) != axes) return names;
  std::vector<hvl_t> lists(axes);
  const Handle type(GPUBATCH_HDF5(H5Tvlen_create)(predefined("H5T_STD_REF_OBJ_g")));
  checked(GPUBATCH_HDF5(H5Aread)(attribute, type, lists.data()));
  for (size_t axis = 0; axis < axes; ++axis) {
    // A dataset that was copied out of its file still refers to the scales there.
    const hid_t id = lists[axis].len == 0 ? -1
                                          : GPUBATCH_HDF5(H5Rdereference2)(
                                                dataset, H5P_DEFAULT, H5R_OBJECT, lists[axis].p);
    checked(GPUBATCH_HDF5(H5free_memory)(lists[axis].p));
    if (id < 0) continue;
    const Handle scale(id);
    names[axis] = text_from(
        [&](char* to, size_t room) { return GPUBATCH_HDF5(H5Iget_name)(scale, to, room); });
  }
  return names;
}

std::vector<std::string> labels_of(hid_t dataset, size_t axes) {
  std::vector<std::string> labels;
  if (checked(GPUBATCH_HDF5(H5Aexists)(dataset, "DIMENSION_LABELS")) > 0) {
    labels = strings_in_attribute(
        Handle(GPUBATCH_HDF5(H5Aopen)(dataset, "DIMENSION_LABELS", H5P_DEFAULT)));
  }
  labels.resize(axes);
  return labels;
}

size_t dimension_length(hid_t scale) {
  std::array<hsize_t, H5S_MAX_RANK> limits{};
  checked(GPUBATCH_HDF5(H5Sget_simple_extent_dims)(Handle(GPUBATCH_HDF5(H5Dget_space)(scale)),
                                                   nullptr, limits.data()));
  size_t length = length_along(scale, 0);
  if (limits[0] != H5S_UNLIMITED || checked(GPUBATCH_HDF5(H5Aexists)(scale, "REFERENCE_LIST")) == 0)
    return length;

  struct Use {
    hobj_ref_t dataset;
    unsigned axis;
  };
  const Handle type(GPUBATCH_HDF5(H5Tcreate)(H5T_COMPOUND, sizeof(Use)));
  checked(GPUBATCH_HDF5(H5Tinsert)(type, "dataset", offsetof(Use, dataset),
                                   predefined("H5T_STD_REF_OBJ_g")));
  checked(GPUBATCH_HDF5(H5Tinsert)(type, "dimension", offsetof(Use, axis),
                                   predefined("H5T_NATIVE_UINT_g")));
  const Handle attribute(GPUBATCH_HDF5(H5Aopen)(scale, "REFERENCE_LIST", H5P_DEFAULT));
  std::vector<Use> uses(points_in(Handle(GPUBATCH_HDF5(H5Aget_space)(attribute))));
  if (!uses.empty()) checked(GPUBATCH_HDF5(H5Aread)(attribute, type, uses.data()));
  for (const Use& use : uses) {
    // The list may still name a dataset that was deleted.
    const hid_t id = GPUBATCH_HDF5(H5Rdereference2)(scale, H5P_DEFAULT, H5R_OBJECT, &use.dataset);
    if (id >= 0) length = std::max(length, length_along(Handle(id), use.axis));
  }
  return length;
}

bool is_bare_dimension(const Attributes& attributes) {
  return text_of(attributes, "NAME").starts_with("This is a netCDF dimension but not");
}

std::vector<std::string> strings_of(hid_t dataset) {
  const Handle type(GPUBATCH_HDF5(H5Dget_type)(dataset));
  return read_strings(type, points_in(Handle(GPUBATCH_HDF5(H5Dget_space)(dataset))), [&](void* to) {
    return GPUBATCH_HDF5(H5Dread)(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to);
  });
}

std::string file_name_of(hid_t object) {
  return text_from(
      [&](char* to, size_t room) { return GPUBATCH_HDF5(H5Fget_name)(object, to, room); });
}

std::vector<std::filesystem::path> files_of(hid_t dataset) {
  std::vector<std::filesystem::path> files;
  add_files_of(dataset, 8, files);
  return files;
}

}  // namespace gpubatch::io::hdf5
