#include "io/output/compression.hpp"

#include <blosc.h>
#include <libdeflate.h>

#include <memory>
#include <new>

#include "core/error.hpp"
#include "core/simd.hpp"

namespace gpubatch::io {
namespace {

template <size_t Size>
std::string shuffled(const std::string& elements) {
  std::string planes(elements.size(), '\0');
  vectorised([from = elements.data(), to = planes.data(), count = elements.size() / Size] {
    for (size_t byte = 0; byte < Size; ++byte) {
      for (size_t i = 0; i < count; ++i) to[byte * count + i] = from[i * Size + byte];
    }
  });
  return planes;
}

std::string deflated(const std::string& bytes) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> state(
      libdeflate_alloc_compressor(compression_level), libdeflate_free_compressor);
  if (!state) throw std::bad_alloc();
  std::string packed(libdeflate_zlib_compress_bound(state.get(), bytes.size()), '\0');
  packed.resize(libdeflate_zlib_compress(state.get(), bytes.data(), bytes.size(), packed.data(),
                                         packed.size()));
  ensure(!packed.empty(), "a deflated chunk is past its bound");
  return packed;
}

}  // namespace

std::string compressed(std::string chunk, size_t element_bytes, Compression compression) {
  if (compression == Compression::none) return chunk;
  if (compression == Compression::deflate) {
    if (element_bytes == 2) chunk = shuffled<2>(chunk);
    if (element_bytes == 4) chunk = shuffled<4>(chunk);
    if (element_bytes == 8) chunk = shuffled<8>(chunk);
    return deflated(chunk);
  }
  std::string packed(chunk.size() + BLOSC_MAX_OVERHEAD, '\0');
  const int size = blosc_compress_ctx(compression_level, BLOSC_SHUFFLE, element_bytes, chunk.size(),
                                      chunk.data(), packed.data(), packed.size(),
                                      BLOSC_ZSTD_COMPNAME, blosc_block_bytes, 1);
  if (size <= 0) throw Error("--compress needs a Blosc library that was built with zstd");
  packed.resize(static_cast<size_t>(size));
  return packed;
}

}  // namespace gpubatch::io
