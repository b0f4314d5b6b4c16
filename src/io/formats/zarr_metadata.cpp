#include <fmt/format.h>

#include <algorithm>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/dtype.hpp"
#include "core/error.hpp"
#include "core/units.hpp"
#include "io/formats/json_metadata.hpp"
#include "io/formats/npy.hpp"
#include "io/formats/zarr.hpp"
#include "io/read/cast.hpp"

namespace gpubatch::io::zarr {
namespace {

using nlohmann::json;

[[noreturn]] void refuse_damaged() { throw InputError("its Zarr metadata is damaged"); }

std::optional<long double> number_of(const json& value) {
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value == "NaN") return NAN;
  if (value == "Infinity") return HUGE_VALL;
  return value == "-Infinity" ? std::optional(-HUGE_VALL) : std::nullopt;
}

std::uint64_t fill_of(const json& value, DType dtype) {
  if (value.is_null()) return 0;
  if (const auto number = number_of(value)) {
    if (const auto element = nearest_element(*number, dtype)) return *element;
  }
  const auto text = value.get<std::string>();
  if (!text.starts_with("0x")) refuse_damaged();
  return std::strtoull(text.c_str(), nullptr, 16);
}

/// xarray writes the _FillValue of floats as the bytes of a float64, in base 64.
std::optional<double> double_in_base64(const std::string& text) try {
  using namespace boost::archive::iterators;
  using Decoder = transform_width<binary_from_base64<const char*>, 8, 6>;
  if (text.size() != 12 || text.back() != '=') return std::nullopt;
  std::array<char, sizeof(double)> bytes{};
  std::copy_n(Decoder(text.c_str()), bytes.size(), bytes.begin());
  return std::bit_cast<double>(bytes);
} catch (const boost::archive::iterators::dataflow_exception&) {
  return std::nullopt;
}

/// JSON's numbers have no type, so those that are compared with floats are rounded as the floats
/// were.
Attributes attributes_from(const json& object, DType dtype) {
  Attributes attributes;
  for (const auto& item : object.items()) {
    Attribute& attribute = attributes[item.key()];
    const json& value = item.value();
    if (value.is_string()) attribute.text = value.get<std::string>();
    for (size_t i = 0; i < (value.is_array() ? std::min(value.size(), most_attribute_numbers) : 1);
         ++i) {
      if (const auto number = number_of(value.is_array() ? value[i] : value))
        attribute.numbers.push_back(*number);
    }
    if (const auto fill = double_in_base64(attribute.text); fill && item.key() == "_FillValue") {
      attribute.numbers = {*fill};
    }
    if (!is_float(dtype) || item.key() == "scale_factor" || item.key() == "add_offset") continue;
    for (long double& number : attribute.numbers) {
      number = visit(dtype, [&]<class Stored>(Stored) -> long double {
        return value_of(stored_as<Stored>(number));
      });
    }
  }
  return attributes;
}

/// The type of a chunk's elements after the filters so far.
DType filtered_type(const Metadata& metadata) {
  const std::vector<Filter>& filters = metadata.storage.filters;
  return filters.empty() ? metadata.dtype : filters.back().encoded;
}

/// numcodecs takes any of NumPy's spellings: "<f4", "f4" or "float32".
TypeCode type_in(const json& settings, const char* key, TypeCode otherwise) {
  const json code = settings.value(key, json());
  if (code.is_null()) return otherwise;
  const auto text = code.get<std::string>();
  if (const auto dtype = find_dtype(text)) return {*dtype, false};
  return parse_type_code(text.find_first_of("<>|=") == 0 ? text : '<' + text);
}

/// Returns false if the filter does not take the numbers as they are at this point.
bool add_filter(Metadata& metadata, const std::string& name, const json& settings) try {
  Storage& storage = metadata.storage;
  const TypeCode given{filtered_type(metadata), storage.big_endian};
  const TypeCode decoded = type_in(settings, name == "astype" ? "decode_dtype" : "dtype", given);
  const TypeCode encoded = type_in(settings, name == "astype" ? "encode_dtype" : "astype", decoded);
  if (metadata.holds != Metadata::Holds::numbers || !storage.codecs.empty() ||
      decoded.dtype != given.dtype ||
      (decoded.big_endian != given.big_endian && size_of(given.dtype) > 1))
    return false;
  Filter filter{.decoded = decoded.dtype, .encoded = encoded.dtype};
  if (name == "delta") filter.kind = Filter::Kind::delta;
  if (name == "fixedscaleoffset") {
    filter.kind = Filter::Kind::fixed_scale_offset;
    filter.scale = settings.at("scale").get<double>();
    filter.offset = settings.at("offset").get<double>();
  }
  if (filter.kind != Filter::Kind::cast || filter.decoded != filter.encoded)
    storage.filters.push_back(filter);
  storage.big_endian = encoded.big_endian;
  return true;
} catch (const InputError&) {
  return false;
}

/// Returns false for a second shuffle of another size.
bool add_shuffle(Metadata& metadata, const json& settings) {
  // netCDF-C writes 0 for the size of the type, and may write a number as text.
  const json told = settings.value("elementsize", json(0));
  size_t bytes = told.is_string() ? parse_count(told.get<std::string>()) : told.get<size_t>();
  if (bytes == 0) bytes = size_of(filtered_type(metadata));
  metadata.storage.codecs.push_back(Codec::shuffle);
  const size_t earlier = std::exchange(metadata.storage.shuffled_bytes, bytes);
  return earlier == 0 || earlier == bytes;
}

void add_codec(Metadata& metadata, std::string name, const json& settings) {
  static const std::map<std::string, Codec> plain{{"zlib", Codec::zlib},
                                                  {"gzip", Codec::gzip},
                                                  {"zstd", Codec::zstd},
                                                  {"blosc", Codec::blosc},
                                                  {"fletcher32", Codec::fletcher32}};
  static const std::map<std::string, std::pair<Codec, Codec>> checksums{
      {"crc32", {Codec::crc32_first, Codec::crc32}},
      {"adler32", {Codec::adler32_first, Codec::adler32}},
      {"crc32c", {Codec::crc32c_first, Codec::crc32c}}};
  const auto complain = [&](const char* why) {
    metadata.holds = Metadata::Holds::other;
    metadata.complaint = fmt::format("its codec '{}' {}", name, why);
  };
  if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
  if (name == "vlen-utf8" || name == "vlen-bytes") {
    metadata.holds = Metadata::Holds::utf8;
    metadata.complaint = "it holds strings, not numbers";
  } else if (plain.contains(name)) {
    metadata.storage.codecs.push_back(plain.at(name));
  } else if (checksums.contains(name)) {
    const json location = settings.value("location", json());
    const bool is_first = location.is_null() ? name != "crc32c" : location == "start";
    metadata.storage.codecs.push_back(is_first ? checksums.at(name).first
                                               : checksums.at(name).second);
  } else if (name == "shuffle") {
    if (!add_shuffle(metadata, settings)) complain("is used twice, with different sizes");
  } else if (name == "delta" || name == "fixedscaleoffset" || name == "quantize" ||
             name == "astype") {
    if (metadata.holds != Metadata::Holds::other && !add_filter(metadata, name, settings))
      complain("follows a codec, or is for another type than the array has");
  } else if (name != "bitround") {  // Rounded floats are read as they are.
    complain(
        "is not one of Blosc, zstd, gzip, zlib, shuffle, bitround, quantize, astype, delta, "
        "fixedscaleoffset, crc32, crc32c, adler32 and fletcher32");
  }
}

std::vector<size_t> rising_axes(size_t count) {
  std::vector<size_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::vector<size_t> chunk_shape(const json& list, const Shape& shape) {
  std::vector<size_t> chunk = counts_in(list);
  // An array with no values may have such chunks.
  if (shape.elements() == 0) std::ranges::replace(chunk, 0, 1);
  if (chunk.size() != shape.axes().size() || Shape(chunk).elements() == 0) refuse_damaged();
  return chunk;
}

const json& settings_of(const json& named) {
  static const json none = json::object();
  return named.contains("configuration") ? named["configuration"] : none;
}

std::string name_of_part(const json& named) {
  return (named.is_string() ? named : named.at("name")).get<std::string>();
}

void read_codecs(const json& codecs, Metadata& metadata);

void read_sharding(const json& settings, Metadata& metadata) {
  Storage& storage = metadata.storage;
  const std::vector<size_t> outer =
      std::exchange(storage.chunk, chunk_shape(settings.at("chunk_shape"), metadata.shape));
  for (size_t axis = 0; axis < outer.size(); ++axis) {
    if (outer[axis] % storage.chunk[axis] != 0) refuse_damaged();
    storage.shard.push_back(outer[axis] / storage.chunk[axis]);
  }
  if (outer.empty()) storage.shard = {1};
  require_chunk_within_limit(Uint128{16} * Shape(storage.shard).elements(), "it");
  storage.index_is_first = settings.value("index_location", "end") == "start";
  for (const json& codec : settings.at("index_codecs")) {
    const std::string name = name_of_part(codec);
    if (name == "crc32c" && !std::exchange(storage.index_has_crc, true)) continue;
    if (name != "bytes" || settings_of(codec).value("endian", "little") != "little") {
      throw InputError("its shards have an index of an unusual kind");
    }
  }
  read_codecs(settings.at("codecs"), metadata);
}

void read_codecs(const json& codecs, Metadata& metadata) {
  Storage& storage = metadata.storage;
  for (const json& codec : codecs) {
    const std::string name = name_of_part(codec);
    const json& settings = settings_of(codec);
    if (name == "sharding_indexed") {
      if (codecs.size() > 1 || !storage.shard.empty())
        throw InputError("its shards are nested, or encoded as a whole");
      read_sharding(settings, metadata);
    } else if (name == "transpose") {
      std::vector<size_t> order = counts_in(settings.at("order"));
      if (!std::ranges::is_permutation(order, storage.order)) refuse_damaged();
      for (size_t& axis : order) axis = storage.order[axis];
      storage.order = order;
    } else if (name == "bytes") {
      storage.big_endian = settings.value("endian", "little") == "big";
    } else {
      add_codec(metadata, name, settings);
    }
  }
}

char separator_from(const json& text) {
  if (text != "." && text != "/") refuse_damaged();
  return text.get<std::string>().front();
}

std::vector<std::string> dimensions_from(const json& names, const Shape& shape) {
  std::vector<std::string> dimensions;
  for (const json& name : names)
    dimensions.push_back(name.is_string() ? name.get<std::string>() : "");
  return dimensions.size() == shape.axes().size() ? dimensions : std::vector<std::string>{};
}

}  // namespace

Metadata parse_version_2(const json& array, const json& attributes) {
  Metadata metadata{.shape = Shape(counts_in(array.at("shape")))};
  Storage& storage = metadata.storage;
  storage.chunk = chunk_shape(array.at("chunks"), metadata.shape);
  storage.order = rising_axes(storage.chunk.size());
  if (array.at("order") == "F") std::ranges::reverse(storage.order);
  const json separator = array.value("dimension_separator", json());
  if (!separator.is_null()) storage.key_separator = separator_from(separator);

  const std::string code = array.at("dtype").is_string() ? array["dtype"].get<std::string>() : "V";
  try {
    const TypeCode type =
        code == "bfloat16" ? TypeCode{DType::bfloat16, false} : parse_type_code(code);
    metadata.dtype = type.dtype;
    storage.big_endian = type.big_endian;
  } catch (const InputError& error) {
    metadata.holds = code.starts_with("<U") ? Metadata::Holds::utf32 : Metadata::Holds::other;
    metadata.complaint = error.what();
    if (code.starts_with("<U")) metadata.text_bytes = 4 * std::strtoull(&code[2], nullptr, 10);
    if (code.starts_with("|S")) {
      metadata.holds = Metadata::Holds::padded_bytes;
      metadata.text_bytes = std::strtoull(&code[2], nullptr, 10);
    }
  }
  for (const json& filter : array.value("filters", json()))
    add_codec(metadata, filter.at("id"), filter);
  if (const json& codec = array.at("compressor"); !codec.is_null())
    add_codec(metadata, codec.at("id"), codec);
  metadata.dimensions =
      dimensions_from(attributes.value("_ARRAY_DIMENSIONS", json()), metadata.shape);

  json all = attributes;
  const json fill =
      metadata.holds == Metadata::Holds::numbers ? array.value("fill_value", json()) : json();
  storage.fill = fill_of(fill, metadata.dtype);
  // To xarray, the fill value marks what is missing. To others, it is the value of absent chunks.
  if (attributes.contains("_ARRAY_DIMENSIONS") && !fill.is_null()) all["_FillValue"] = fill;
  metadata.attributes = attributes_from(all, metadata.dtype);
  return metadata;
}

Metadata parse_version_3(const json& array) {
  Metadata metadata{.shape = Shape(counts_in(array.at("shape")))};
  Storage& storage = metadata.storage;
  if (name_of_part(array.at("chunk_grid")) != "regular" ||
      !array.value("storage_transformers", json()).empty()) {
    throw InputError("its chunks are not on a regular grid, or are stored in a way of their own");
  }
  storage.chunk = chunk_shape(settings_of(array["chunk_grid"]).at("chunk_shape"), metadata.shape);
  storage.order = rising_axes(storage.chunk.size());
  const json& keys = array.at("chunk_key_encoding");
  if (name_of_part(keys) != "default" && name_of_part(keys) != "v2") refuse_damaged();
  if (name_of_part(keys) == "default") storage.key_prefix = "c";
  storage.key_separator =
      separator_from(settings_of(keys).value("separator", storage.key_prefix.empty() ? "." : "/"));

  const std::string type = name_of_part(array.at("data_type"));
  if (const auto dtype = find_dtype(type)) {
    metadata.dtype = *dtype;
    storage.fill = fill_of(array.at("fill_value"), *dtype);
  } else {
    metadata.holds = type == "fixed_length_utf32" ? Metadata::Holds::utf32 : Metadata::Holds::other;
    if (type == "null_terminated_bytes") metadata.holds = Metadata::Holds::padded_bytes;
    metadata.complaint = fmt::format("it holds {}, not bool, integers or floats", type);
    metadata.text_bytes = settings_of(array["data_type"]).value("length_bytes", size_t{0});
  }
  read_codecs(array.at("codecs"), metadata);
  // The order in which such differences were taken depends on the writer's memory.
  if (!std::ranges::is_sorted(storage.order) &&
      std::ranges::count(storage.filters, Filter::Kind::delta, &Filter::kind) > 0) {
    metadata.holds = Metadata::Holds::other;
    metadata.complaint = "its codecs 'delta' and 'transpose' cannot be read together";
  }
  metadata.attributes = attributes_from(array.value("attributes", json::object()), metadata.dtype);
  metadata.dimensions = dimensions_from(array.value("dimension_names", json()), metadata.shape);
  return metadata;
}

}  // namespace gpubatch::io::zarr
