#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"

namespace gpubatch::io {

/// What --chunks and --compress ask of an output.
struct Chunking {
  std::map<std::string, size_t> lengths{};  ///< By the names of axes. SIZE_MAX is the whole axis.
  bool compresses = false;

  [[nodiscard]] bool is_asked() const { return compresses || !lengths.empty(); }
  /// Throws InputError if a length is given for another axis than these of `file`.
  void require_among(const std::vector<std::string>& axes, const std::string& file) const;
};

/// Reads "time=-1,lat=4".
std::map<std::string, size_t> parse_chunk_lengths(std::string_view text);

/// An array cut into chunks, which are numbered in row order.
struct OutputChunks {
  std::vector<size_t> lengths{};
  std::vector<size_t> chunk{};

  /// The axes that `chunking` leaves open fill a chunk to a modest size, from the last one on.
  static OutputChunks of(std::vector<size_t> lengths, const std::vector<std::string>& axes,
                         size_t element_bytes, const Chunking& chunking);

  [[nodiscard]] size_t chunk_elements() const;
  /// How many chunks there are along each axis.
  [[nodiscard]] std::vector<size_t> counts() const;
  /// Which of those a chunk is.
  [[nodiscard]] std::vector<size_t> place_of(size_t number) const;
};

}  // namespace gpubatch::io
