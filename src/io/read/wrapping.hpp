#pragma once

#include <memory>
#include <string>

#include "core/file.hpp"

namespace gpubatch::io {

/// A compressed stream may unpack to this much, or to so many times its size if that is more.
inline constexpr size_t free_unpacked_bytes = gib;
inline constexpr size_t most_unpacking_ratio = 200;

/// Compression around all of an array's bytes, so that they can only be read from the start.
struct Wrapping {
  enum class Kind { none, gzip, zstd, deflate };

  Kind kind = Kind::none;
  Range bytes{};              ///< where the stream is in the file
  size_t unpacked_bytes = 0;  ///< if known
  std::uint32_t crc = 0;      ///< of deflate, which has none of its own
};

/// By a file's first bytes. One that is `raw` counts as compressed only by its name too.
Wrapping wrapping_of(const File& file, std::string_view head, bool raw);

/// Throws InputError if the stream says that it unpacks to more than the limit.
void require_within_limit(const File& file, const Wrapping& wrapping);

/// The first `count` unpacked bytes, or all if there are fewer.
std::string unwrap_head(const File& file, const Wrapping& wrapping, size_t count);

/// Unpacks into a file with no name in the temporary folder. Throws InputError for a stream that is
/// damaged, or unpacks beyond the limit.
std::shared_ptr<const File> unwrap(const File& file, const Wrapping& wrapping);

}  // namespace gpubatch::io
