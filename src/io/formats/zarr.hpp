#pragma once

#include <nlohmann/json_fwd.hpp>

#include "io/formats/conventions.hpp"
#include "io/read/codecs.hpp"
#include "io/read/filters.hpp"

// Zarr 2 and 3, in a folder.
namespace gpubatch::io::zarr {

/// How the chunks of an array are stored.
struct Storage {
  std::string key_prefix{};
  char key_separator = '.';
  std::vector<size_t> chunk{};
  std::vector<size_t> order{};  ///< A chunk's axes as stored, the slowest first.
  std::vector<Filter> filters{};
  bool big_endian = false;  // Of what the filters give.
  std::vector<Codec> codecs{};
  size_t shuffled_bytes = 0;  // The size of an element, to the shuffle codec.
  std::uint64_t fill = 0;     ///< An absent chunk is filled with this element.

  std::vector<size_t> shard{};  ///< The chunks per file along each axis; empty if not sharded.
  bool index_is_first = false;
  bool index_has_crc = false;
};

/// What an array's metadata says.
struct Metadata {
  enum class Holds { numbers, utf32, padded_bytes, utf8, other };

  Holds holds = Holds::numbers;
  std::string complaint{};  ///< Why it cannot be read as numbers.
  size_t text_bytes = 0;    ///< The length of each string, if that is fixed.
  DType dtype = DType::uint8;
  Shape shape{};
  Storage storage{};
  Attributes attributes{};
  std::vector<std::string> dimensions{};
};

/// From the JSON of .zarray and .zattrs, or of zarr.json. Throws InputError, or nlohmann's errors.
Metadata parse_version_2(const nlohmann::json& array, const nlohmann::json& attributes);
Metadata parse_version_3(const nlohmann::json& array);

std::string pack_storage(const Storage& storage);
std::unique_ptr<Reader> open(const Opening& opening);

/// The strings of a vector or a scalar, in UTF-8.
std::vector<std::string> read_texts(const std::filesystem::path& folder, const Metadata& vector);

}  // namespace gpubatch::io::zarr
