#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "core/file.hpp"
#include "core/host_memory.hpp"
#include "engine/model/settings.hpp"

namespace gpubatch::engine {

/// The folder for so many bytes of spill: --spill-dir, or else the first usual place that is on a
/// disk and has room. Throws InputError if there is none.
std::filesystem::path spill_folder(const Settings& settings, size_t bytes);

/// Runs a step that writes there, and gives its error the options that mend it.
void spilling(const std::function<void()>& action);

/// A matrix that lies in memory as far as it may, and beyond that in a private file with no name.
/// It is stored as panels of columns, one after another, so a tile that is as wide as a panel is
/// one stretch of bytes. Tiles may be read and written from many threads.
class SpillMatrix {
 public:
  /// Claims its disk space at once. Throws InputError if there is not enough.
  SpillMatrix(const Settings& settings, DType dtype, size_t rows, Split panels,
              size_t most_resident_bytes);

  void read_tile(Range rows, Range columns, std::byte* to) const;
  void write_tile(Range rows, Range columns, const std::byte* from) const;

  [[nodiscard]] size_t width() const { return panels_.whole.count; }
  [[nodiscard]] size_t spilled_bytes() const { return spilled_; }
  [[nodiscard]] size_t resident_bytes() const { return bytes_ - spilled_; }
  /// Moves to the file what is beyond that. Not while tiles are read or written.
  void limit_to(size_t most_resident_bytes);

 private:
  /// The part of a tile that is in one panel, in bytes.
  struct Runs {
    size_t offset;
    size_t pitch;
    size_t count;
    size_t bytes;
  };

  template <class Transfer>
  void for_each_panel(Range rows, Range columns, const Transfer& transfer) const;
  [[nodiscard]] size_t bytes_to_spill(size_t most_resident_bytes) const;
  void reserve(size_t bytes);
  [[nodiscard]] std::byte* address_of(size_t offset) const {
    return memory_.data() + (offset - memory_start_);
  }
  void read(size_t offset, std::span<std::byte> to) const;
  void write(size_t offset, std::span<const std::byte> from) const;

  const Settings& settings_;
  size_t element_bytes_;
  size_t rows_;
  Split panels_;
  size_t bytes_;
  size_t spilled_;       ///< The file holds the bytes before this one, and memory the others.
  size_t memory_start_;  ///< The offset that the start of the memory stands for.
  HostBuffer memory_;
  std::optional<File> file_;
};

}  // namespace gpubatch::engine
