#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "gpubatch/array.hpp"
#include "io/csv_writer.hpp"
#include "io/running_checksum.hpp"

namespace gpubatch::io {

/// Throws InputError unless `path` has a known extension and room for the array. Writes nothing.
/// The space that `kept` has taken already, on the same disk, counts as room.
void check_output(const std::filesystem::path& path, DType dtype, const Shape& shape,
                  const std::filesystem::path& kept = {});

/// An array being written, in any order and from many threads, without being held in memory.
class OutputArray final : public Array {
 public:
  /// The extension of `path` picks the format. With no path, the array is only there to be read.
  /// With `kept`, the elements go into that file, which outlives a kill and may hold some already.
  OutputArray(const std::filesystem::path& path, DType dtype, Shape shape, Labels labels = {},
              std::filesystem::path kept = {});

  [[nodiscard]] DType dtype() const override { return dtype_; }
  [[nodiscard]] const Shape& shape() const override { return shape_; }
  [[nodiscard]] const std::vector<std::string>& names() const override { return labels_.columns; }
  [[nodiscard]] std::string description() const override;
  void read(Range elements, std::byte* to) const override;

  void write(Range elements, const std::byte* from) const;

  template <class Stored>
  void write(size_t first, std::span<const Stored> values) const {
    ensure(dtype_of<Stored>() == dtype_, "an output is written in the wrong type");
    write({first, values.size()}, reinterpret_cast<const std::byte*>(values.data()));
  }

  /// By this process, as elements.
  [[nodiscard]] size_t bytes_written() const { return bytes_written_; }
  /// Of the elements written to a kept file, and of those from an earlier run that were recounted.
  [[nodiscard]] std::uint64_t checksum() const { return checksum_.value(); }
  void recount(Range elements) const;
  void sync() const { elements_file().sync(); }

  /// Gets the finished file onto the disk, still out of sight. All that can fail for lack of
  /// space fails here, so a job does this for every output before it publishes any.
  void complete(ThreadPool& threads);
  void publish();

 private:
  [[nodiscard]] const File& elements_file() const;

  DType dtype_;
  Shape shape_;
  Labels labels_;
  std::optional<AtomicFile> destination_;
  std::optional<File> spool_;  ///< holds the elements when the destination cannot
  size_t offset_ = 0;
  bool as_text_ = false;
  std::filesystem::path kept_;
  mutable RunningChecksum checksum_;
  mutable std::atomic<size_t> bytes_written_ = 0;
};

}  // namespace gpubatch::io
