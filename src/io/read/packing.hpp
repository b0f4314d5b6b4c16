#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/read/reader.hpp"

namespace gpubatch::io {

/// How stored numbers become real ones: some are missing, and the rest are scaled. Each word holds
/// one stored element in its low bytes.
struct Packing {
  double scale = 1;
  double offset = 0;
  std::vector<std::uint64_t> fills{};
  std::vector<std::uint64_t> lowest{};   ///< none, or the least value that is not missing
  std::vector<std::uint64_t> highest{};  ///< likewise
  bool fill_is_default = false;          ///< and nothing says that any value is missing
  DType scaled_type = DType::float64;    // Each step of the scaling is rounded to this.
  bool differs_from_0_2 =
      false;                  // That release marked other values, so its checkpoints are redone.
  std::string unread_mark{};  // What is wrong with a mark that --missing has to give instead.

  [[nodiscard]] bool scales() const { return scale != 1 || offset != 0; }
  [[nodiscard]] bool is_plain() const {
    return !scales() && fills.empty() && lowest.empty() && highest.empty();
  }

  void add_fill(std::uint64_t element, DType dtype);
  /// Of the marks of --missing, those that are numbers of this type.
  void add_marks(const std::vector<std::string>& marks, DType dtype);
  [[nodiscard]] bool misses_any(Elements values, size_t count) const;
};

/// Gives another reader's elements unpacked, as `dtype`, with NaN for the missing ones.
std::unique_ptr<Reader> unpacking(std::unique_ptr<Reader> reader, const Packing& packing,
                                  DType dtype, std::string name);

}  // namespace gpubatch::io
