#pragma once

#include <filesystem>
#include <optional>

#include "core/array.hpp"
#include "core/file.hpp"
#include "core/thread_pool.hpp"
#include "io/labels.hpp"
#include "io/output/fields.hpp"

namespace gpubatch::io {

/// A finished array on its way into a file.
struct Writing {
  /// In the types that the file stores; each element is read once. With mixed fields, an element
  /// has its value in its first bytes.
  const Array& array;
  const Labels& labels;
  const Fields& fields;  ///< none unless the file keeps them apart
  const File& file;
  ThreadPool& threads;
  size_t buffer_bytes;

  [[nodiscard]] DType dtype_at(size_t index) const {
    return fields.list.empty() ? array.dtype() : fields.of_element(index).dtype;
  }
};

/// Whether a file of that name gives each field a type of its own.
bool keeps_fields_apart(const std::filesystem::path& path);

/// How an output is stored, as its name and --output-dtype say.
class OutputFormat {
 public:
  /// Throws InputError for an unknown extension, or one that cannot hold such an array.
  OutputFormat(const std::filesystem::path& path, DType dtype, const Shape& shape,
               std::optional<DType> wanted, const Fields& fields);

  [[nodiscard]] DType dtype() const { return dtype_; }
  /// As the file stores them; none if it has one type for all.
  [[nodiscard]] const Fields& fields() const { return fields_; }
  /// Whether the user has named the type, and so lets values be rounded to it.
  [[nodiscard]] bool may_round() const { return may_round_; }
  /// Whether it is the ground truth of big-ann-benchmarks, if it is given distances.
  [[nodiscard]] bool takes_distances() const { return extension_ == ".ibin"; }
  /// About what the file will take.
  [[nodiscard]] size_t bytes() const;
  /// The host memory that write() takes, beside a few small blocks for each thread.
  [[nodiscard]] size_t writer_bytes(const Labels& labels, size_t buffer_bytes) const;
  /// What comes first, if the rest of the file is the bare elements.
  [[nodiscard]] std::optional<std::string> header(const Labels& labels) const;
  /// The labels that a reader would look for in such a file, and that it lacks. Empty if none.
  [[nodiscard]] std::string lost_labels(const Labels& labels) const;
  /// False if the values turn out to need wider types. It has those now, for another try.
  [[nodiscard]] bool write(const Writing& writing);

 private:
  std::string extension_;
  DType dtype_;
  Shape shape_;
  Fields fields_;
  bool may_round_;
};

/// One line per row, each number in the fewest digits that read back to the same value.
void write_csv(const Writing& writing);
/// A variable, or one for each field, with dimensions and coordinates. Gives the type that each
/// needs: a wider one if it holds the value that NetCDF's readers take for missing.
std::vector<DType> write_netcdf(const Writing& writing);
/// A column for each of the array's, or one list column.
void write_parquet(const Writing& writing);

/// As OutputFormat::writer_bytes.
size_t netcdf_writer_bytes(const Labels& labels);
size_t parquet_writer_bytes(const Shape& shape, size_t element_bytes, const Labels& labels,
                            size_t buffer_bytes);

/// Calls `use(elements, bytes)` from many threads, for blocks of a `multiple` of elements.
void for_each_block(const Writing& writing, size_t multiple,
                    const std::function<void(Range, std::span<std::byte>)>& use);

}  // namespace gpubatch::io
