#pragma once

#include <memory>

#include "core/array.hpp"
#include "io/manifest.hpp"
#include "io/read/chunk_cache.hpp"

namespace gpubatch::io {

/// The array that a manifest describes. Files are opened only when read.
class InputArray final : public Array {
 public:
  /// Throws InputError if it holds no values.
  explicit InputArray(Manifest manifest);

  [[nodiscard]] DType dtype() const override { return manifest_.dtype; }
  [[nodiscard]] const Shape& shape() const override { return manifest_.shape; }
  [[nodiscard]] const std::vector<std::string>& names() const override { return labels().columns; }
  [[nodiscard]] std::string description() const override { return manifest_.description(); }
  void read(Range elements, std::byte* to) const override;
  void read_tile(Range rows, Range columns, std::byte* to) const;

  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  [[nodiscard]] const Labels& labels() const { return manifest_.labels; }
  [[nodiscard]] std::vector<Axis> row_axes() const { return io::row_axes(labels(), shape()); }
  [[nodiscard]] std::vector<Axis> column_axes() const { return io::column_axes(labels(), shape()); }
  [[nodiscard]] std::string name() const { return manifest_.name(); }
  /// "b.npy, row 7, column 2", counting from 0 within that file. Text has its line for the row.
  [[nodiscard]] std::string locate(size_t element) const;
  /// "b.npy, row 7".
  [[nodiscard]] std::string locate_row(size_t row) const;
  /// The path of the first file that this process cannot read, or that is not as described.
  [[nodiscard]] std::optional<std::string> first_changed_file() const;

  /// Where its decoded chunks are kept. What is there changes no value.
  [[nodiscard]] ChunkCache& cache() const { return cache_; }

 private:
  struct Place {
    size_t shard;
    size_t row;
    size_t column;
  };
  [[nodiscard]] Place place_of(size_t element) const;

  Manifest manifest_;
  std::vector<size_t> first_rows_;  ///< of each shard, and then the total
  mutable ChunkCache cache_;
  std::unique_ptr<Reader> reader_;
};

}  // namespace gpubatch::io
