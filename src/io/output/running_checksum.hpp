#pragma once

#include <atomic>
#include <cstring>

#include "core/dtype.hpp"
#include "core/simd.hpp"

namespace gpubatch::io {

/// A checksum of array elements that arrive in any order and in pieces of any size, which no
/// streaming hash allows: it is a sum of one mixed word for each element. It guards against
/// damage, not forgery. Checkpoints store it, so it must never change.
class RunningChecksum {
 public:
  /// May be called from many threads.
  void add(Range elements, size_t element_bytes, const std::byte* data) {
    if (element_bytes == 1) sum_ += sum_of<std::uint8_t>(elements, data);
    if (element_bytes == 2) sum_ += sum_of<std::uint16_t>(elements, data);
    if (element_bytes == 4) sum_ += sum_of<std::uint32_t>(elements, data);
    if (element_bytes == 8) sum_ += sum_of<std::uint64_t>(elements, data);
  }

  /// Of other elements.
  void add(std::uint64_t checksum) { sum_ += checksum; }

  [[nodiscard]] std::uint64_t value() const { return sum_; }

 private:
  template <class Word>
  static std::uint64_t sum_of(Range elements, const std::byte* data) {
    return vectorised([=] {
      constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
      std::uint64_t sum = 0;
      for (size_t i = 0; i < elements.count; ++i) {
        Word word = 0;
        std::memcpy(&word, data + i * sizeof(Word), sizeof(Word));
        const std::uint64_t placed = word + (elements.first + i + 1) * golden;
        const std::uint64_t mixed = (placed ^ placed >> 32U) * golden;
        sum += mixed ^ mixed >> 32U;
      }
      return sum;
    });
  }

  std::atomic<std::uint64_t> sum_ = 0;
};

}  // namespace gpubatch::io
