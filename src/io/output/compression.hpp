#pragma once

#include <cstddef>
#include <string>

namespace gpubatch::io {

/// Both codecs shuffle the bytes of the elements first. Blosc then uses zstd.
enum class Compression { none, blosc, deflate };

/// Higher levels take several times as long, and gain a few percent on measured floats.
inline constexpr int compression_level = 1;
inline constexpr size_t blosc_block_bytes = size_t{1} << 18;

/// The same chunk always gives the same bytes.
std::string compressed(std::string chunk, size_t element_bytes, Compression compression);

}  // namespace gpubatch::io
