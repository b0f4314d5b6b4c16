#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "io/read/chunk_cache.hpp"

namespace gpubatch::io {

/// The most that one chunk may unpack to, which is also Blosc's limit.
inline constexpr size_t largest_chunk_bytes = 2 * gib - kib;

/// A step that a chunk's bytes went through on their way into a file.
enum class Codec {
  zlib,
  gzip,
  zstd,
  blosc,
  lzf,
  shuffle,
  // These add a checksum of four bytes: at the end, or else first.
  crc32c,
  crc32c_first,
  crc32,
  crc32_first,
  adler32,
  adler32_first,
  fletcher32,
};

/// Bytes that a codec cannot decode. The catcher knows their file.
class DamagedData : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws InputError past largest_chunk_bytes.
void require_chunk_within_limit(Uint128 bytes, const std::string& file);

/// The most that a chunk of so many bytes takes when encoded, with room for any header.
inline size_t largest_encoded(size_t bytes) { return bytes + bytes / 8 + 4 * kib; }

/// Undoes one codec, and gives the size of the result. Throws DamagedData if it would not fit.
size_t decode(Codec codec, std::span<const std::byte> from, std::span<std::byte> to,
              size_t element_bytes);

/// Undoes `codecs`, the last first, on the bytes in `work`'s first buffer. Gives the size as above.
size_t decode_all(const std::vector<Codec>& codecs, size_t encoded_bytes, DecodeBuffers& work,
                  std::span<std::byte> to, size_t element_bytes);

}  // namespace gpubatch::io
