#include "io/read/codecs.hpp"

#include <blosc.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <lzf.h>
#include <zstd.h>

#include <algorithm>
#include <bit>
#include <boost/crc.hpp>
#include <cstring>
#include <memory>

#include "core/error.hpp"
#include "core/simd.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {
namespace {

using Encoded = std::span<const std::byte>;
using Decoded = std::span<std::byte>;

const char* library_of(Codec codec) {
  switch (codec) {
    case Codec::zstd: return "zstd";
    case Codec::blosc: return "Blosc";
    case Codec::lzf: return "LZF";
    default: return "gzip";
  }
}

/// Shuffling puts the first bytes of all elements first, then their second bytes, and so on.
template <size_t Size>
void unshuffle(const std::byte* from, std::byte* to, size_t count) {
  vectorised([=] {
    // A store of bytes might change the captures, so the loop vectorises only on copies of them.
    const std::byte* const planes = from;
    std::byte* const words = to;
    const size_t length = count;
#pragma omp simd
    for (size_t i = 0; i < length; ++i) {
#pragma GCC unroll 8
      for (size_t byte = 0; byte < Size; ++byte) words[i * Size + byte] = planes[byte * length + i];
    }
  });
}

size_t decode_shuffle(Encoded from, Decoded to, size_t element_bytes) {
  if (from.size() > to.size()) throw DamagedData("it is too long");
  const size_t count = from.size() / std::max<size_t>(element_bytes, 1);
  if (element_bytes == 2) unshuffle<2>(from.data(), to.data(), count);
  if (element_bytes == 4) unshuffle<4>(from.data(), to.data(), count);
  if (element_bytes == 8) unshuffle<8>(from.data(), to.data(), count);
  if (count > 0 && (element_bytes > 8 || !std::has_single_bit(element_bytes))) {
    for (size_t byte = 0; byte < element_bytes; ++byte)
      copy_runs(&from[byte * count], 1, &to[byte], element_bytes, count, 1);
  }
  const size_t moved = element_bytes <= 1 ? 0 : count * element_bytes;
  std::ranges::copy(from.subspan(moved), to.subspan(moved).begin());
  return from.size();
}

/// HDF5's variant: of big-endian words, with sums that are 0 only if all the words are.
std::uint32_t fletcher32_of(Encoded bytes) {
  const auto folded = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 0xffff + 1; };
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  const Split blocks{{0, bytes.size()}, mib};
  for (size_t block = 0; block < blocks.parts(); ++block) {
    for (size_t i = blocks[block].first, end = blocks[block].end(); i < end; i += 2) {
      low += std::to_integer<std::uint64_t>(bytes[i]) << 8U;
      if (i + 1 < end) low += std::to_integer<std::uint64_t>(bytes[i + 1]);
      high += low;
    }
    low = folded(low);
    high = folded(high);
  }
  return static_cast<std::uint32_t>(high << 16U | low);
}

std::uint32_t checksum_by(Codec codec, Encoded bytes) {
  if (codec == Codec::fletcher32) return fletcher32_of(bytes);
  if (codec == Codec::crc32 || codec == Codec::crc32_first)
    return libdeflate_crc32(0, bytes.data(), bytes.size());
  if (codec == Codec::adler32 || codec == Codec::adler32_first)
    return libdeflate_adler32(1, bytes.data(), bytes.size());
  boost::crc_optimal<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

size_t decode_checksum(Codec codec, Encoded from, Decoded to) {
  std::uint32_t stored = 0;
  if (from.size() < sizeof(stored) || from.size() - sizeof(stored) > to.size()) {
    throw DamagedData("it has the wrong size");
  }
  const bool is_first =
      codec == Codec::crc32c_first || codec == Codec::crc32_first || codec == Codec::adler32_first;
  const Encoded body = from.subspan(is_first ? sizeof(stored) : 0, from.size() - sizeof(stored));
  std::memcpy(&stored, &from[is_first ? 0 : body.size()], sizeof(stored));
  if (checksum_by(codec, body) != stored) throw DamagedData("its checksum is wrong");
  std::ranges::copy(body, to.begin());
  return body.size();
}

}  // namespace

void require_chunk_within_limit(Uint128 bytes, const std::string& file) {
  if (bytes <= largest_chunk_bytes) return;
  throw InputError(file + " has chunks over the limit of 2 GiB; save it in smaller ones");
}

size_t decode(Codec codec, Encoded from, Decoded to, size_t element_bytes) {
  if (codec == Codec::shuffle) return decode_shuffle(from, to, element_bytes);
  if (codec >= Codec::crc32c) return decode_checksum(codec, from, to);
  if (codec == Codec::zlib || codec == Codec::gzip) {
    const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!state) throw std::bad_alloc();
    const auto call =
        codec == Codec::zlib ? libdeflate_zlib_decompress : libdeflate_gzip_decompress;
    size_t size = 0;
    if (call(state.get(), from.data(), from.size(), to.data(), to.size(), &size) ==
        LIBDEFLATE_SUCCESS)
      return size;
  }
  if (codec == Codec::zstd) {
    const size_t size = ZSTD_decompress(to.data(), to.size(), from.data(), from.size());
    if (ZSTD_isError(size) == 0) return size;
  }
  if (size_t size = 0;
      codec == Codec::blosc && blosc_cbuffer_validate(from.data(), from.size(), &size) == 0 &&
      size <= to.size() && blosc_decompress_ctx(from.data(), to.data(), size, 1) > 0) {
    return size;
  }
  if (codec == Codec::lzf && !from.empty()) {
    const size_t size = lzf_decompress(from.data(), narrow<unsigned>(from.size()), to.data(),
                                       narrow<unsigned>(to.size()));
    if (size > 0) return size;
  }
  throw DamagedData(fmt::format("{} cannot unpack it to the size of a chunk", library_of(codec)));
}

size_t decode_all(const std::vector<Codec>& codecs, size_t encoded_bytes, DecodeBuffers& work,
                  Decoded to, size_t element_bytes) {
  Encoded from = work.buffer(0, encoded_bytes);
  for (size_t done = 0; done < codecs.size(); ++done) {
    const bool is_last = done + 1 == codecs.size();
    const Decoded target = is_last ? to : work.buffer((done + 1) % 2, largest_encoded(to.size()));
    from = target.first(decode(codecs[codecs.size() - 1 - done], from, target, element_bytes));
  }
  if (!codecs.empty()) return from.size();
  if (from.size() > to.size()) throw DamagedData("it is too long");
  std::ranges::copy(from, to.begin());
  return from.size();
}

}  // namespace gpubatch::io
