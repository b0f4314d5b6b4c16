#include <cstdint>

#include "fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    gpubatch::fuzz::parse({reinterpret_cast<const char*>(data), size});
  } catch (const gpubatch::InputError&) {
    // A refusal is a right answer.
  }
  return 0;
}
