#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "io/format.hpp"
#include "io/read/chunk_cache.hpp"

namespace gpubatch::fuzz {

/// Each target defines this. It may throw InputError; anything else is a bug.
void parse(std::string_view bytes);

inline File file_of(std::string_view bytes) {
  File file(memfd_create("fuzz", MFD_CLOEXEC), "input");
  ensure(file.descriptor() >= 0, "cannot make a file in memory");
  file.write_text(0, bytes);
  return file;
}

/// An array must read the same in two parts as in one.
inline void read_both_ways(const io::ArrayFile& array, const File& file) {
  const size_t count = array.shape.elements();
  if (count == 0) return;
  const size_t size = size_of(array.dtype);
  std::vector<std::byte> whole(count * size);
  std::vector<std::byte> parts(whole.size());
  io::read_elements(array, file, {0, count}, whole.data());
  const size_t cut = count / 3;
  io::read_elements(array, file, {cut, count - cut}, &parts[cut * size]);
  if (cut > 0) io::read_elements(array, file, {0, cut}, parts.data());
  ensure(whole == parts, "an array reads differently in parts");
}

}  // namespace gpubatch::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): each target includes this once
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    gpubatch::fuzz::parse({reinterpret_cast<const char*>(data), size});
  } catch (const gpubatch::InputError&) {
    // A refusal is a right answer.
  }
  return 0;
}
