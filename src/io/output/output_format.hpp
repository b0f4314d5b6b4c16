#pragma once

#include <filesystem>
#include <optional>

#include "core/array.hpp"
#include "core/file.hpp"
#include "core/thread_pool.hpp"
#include "io/labels.hpp"

namespace gpubatch::io {

/// A finished array on its way into a file.
struct Writing {
  const Array& array;  ///< of the type that the file stores; each element is read once
  const Labels& labels;
  const File& file;
  ThreadPool& threads;
  std::vector<std::string>& warnings;
};

/// How an output is stored, as its name and --output-dtype say.
class OutputFormat {
 public:
  /// Throws InputError for an unknown extension, or one that cannot hold such an array.
  OutputFormat(const std::filesystem::path& path, DType dtype, const Shape& shape,
               std::optional<DType> wanted);

  [[nodiscard]] DType dtype() const { return dtype_; }
  /// About what the file will take.
  [[nodiscard]] size_t bytes() const;
  /// What comes first, if the rest of the file is the bare elements.
  [[nodiscard]] std::optional<std::string> header(const Labels& labels) const;
  void write(const Writing& writing) const;

 private:
  std::string extension_;
  DType dtype_;
  Shape shape_;
};

/// One line per row, each number in the fewest digits that read back to the same value.
void write_csv(const Writing& writing);
/// One variable, with its dimensions and coordinates.
void write_netcdf(const Writing& writing);
/// A column for each of the array's, or one list column.
void write_parquet(const Writing& writing);

/// Calls `use(elements, bytes)` from many threads, for blocks of a `multiple` of elements.
void for_each_block(const Writing& writing, size_t multiple,
                    const std::function<void(Range, std::span<std::byte>)>& use);

}  // namespace gpubatch::io
