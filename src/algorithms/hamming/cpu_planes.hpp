#pragma once

#include <array>
#include <cstdint>

#include "core/arena.hpp"
#include "core/arithmetic.hpp"

namespace gpubatch::hamming {

/// Compares a query with 512 codes at once, with no popcount. The codes are turned into planes,
/// each of which has one bit of them all, and the planes that the query picks go through bitwise
/// adders.
class Planes {
 public:
  static constexpr size_t group_codes = 512;
  struct alignas(64) Plane {
    std::array<std::uint64_t, group_codes / 64> words;
  };
  struct Found {
    size_t query;
    Plane codes;  ///< bits past the group's last code mean nothing
  };

  Planes(size_t words, size_t most_queries, Arena& scratch);

  void set_queries(const std::uint64_t* queries, size_t count);
  /// At most a group.
  void set_codes(const std::uint64_t* codes, size_t count);
  /// The first of `queries` that has codes within its limit, or else their end and no codes.
  [[nodiscard]] Found find(Range queries, const int* limits) const;

 private:
  size_t bits_;
  size_t digits_;         ///< of a sum, which is at most twice the bits
  Plane* planes_;         ///< one for each bit, and one of zeros
  Plane* zeros_;          ///< how many each code has, digit by digit
  std::uint16_t* picks_;  ///< for each query, where it has the rarer of its two bit values
  std::uint16_t* ones_;   ///< of each query
};

}  // namespace gpubatch::hamming
