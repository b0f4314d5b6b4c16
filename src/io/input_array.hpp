#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gpubatch/array.hpp"
#include "io/array_file.hpp"

namespace gpubatch::io {

/// Describes every file that the names and patterns stand for.
std::vector<ArrayFile> describe_files(const std::vector<std::string>& patterns,
                                      const RawLayout& layout);

/// One or more files, joined by rows. Files are opened only when read.
class InputArray final : public Array {
 public:
  /// Throws InputError if the files differ in type or width, or hold no values.
  explicit InputArray(std::vector<ArrayFile> files);

  [[nodiscard]] DType dtype() const override { return files_.front().dtype; }
  [[nodiscard]] const Shape& shape() const override { return shape_; }
  void read(Range elements, std::byte* to) const override;
  void read_tile(Range rows, Range columns, std::byte* to) const;

  [[nodiscard]] const std::vector<ArrayFile>& files() const { return files_; }
  [[nodiscard]] const std::vector<std::string>& names() const override {
    return files_.front().names;
  }
  /// "a.npy", or "a.npy and 3 more files".
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string description() const override;
  /// "b.npy, row 7, column 2", counting from 0 within that file.
  [[nodiscard]] std::string locate(size_t element) const;
  /// "b.npy, row 7".
  [[nodiscard]] std::string locate_row(size_t row) const;
  /// The first file that this process cannot read, or that is not as described; null if none.
  [[nodiscard]] const ArrayFile* first_changed_file() const;

 private:
  [[nodiscard]] size_t file_holding(size_t element) const;
  [[nodiscard]] std::shared_ptr<const File> open(size_t index) const;

  std::vector<ArrayFile> files_;
  std::vector<size_t> first_elements_;  ///< of each file, and then the total
  Shape shape_;

  mutable std::mutex mutex_;
  mutable std::deque<std::pair<size_t, std::shared_ptr<const File>>> open_files_;
};

}  // namespace gpubatch::io
