#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/array.hpp"
#include "io/labels.hpp"

namespace gpubatch::io {

class InputArray;

/// Anything that a pass reads: files, an earlier pass's output, or a view of those. Its values
/// may be read from any number of threads.
class Source : public Array {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  /// The rows of the tile lie back to back in `to`. By default it is written with read().
  virtual void read_tile(Range rows, Range columns, std::byte* to) const;
  /// False where a tile of a few columns would decode or parse whole rows or chunks.
  [[nodiscard]] virtual bool reads_tiles_cheaply() const { return true; }

  [[nodiscard]] virtual const Labels& labels() const = 0;
  [[nodiscard]] std::vector<Axis> row_axes() const { return io::row_axes(labels(), shape()); }
  [[nodiscard]] std::vector<Axis> column_axes() const { return io::column_axes(labels(), shape()); }
  [[nodiscard]] const std::vector<std::string>& names() const final { return labels().columns; }

  /// What messages call it.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] std::string description() const override;
  /// "b.npy, row 7, column 2".
  [[nodiscard]] virtual std::string locate(size_t element) const;
  /// "b.npy, row 7".
  [[nodiscard]] virtual std::string locate_row(size_t row) const;

  /// The inputs whose files a read may touch. When scattering, only rank 0 can read those.
  [[nodiscard]] virtual std::vector<const InputArray*> files() const { return {}; }
  /// Expires with this source, so that a cache can tell it from a later one at its address.
  [[nodiscard]] std::weak_ptr<const void> lifetime() const { return alive_; }

 private:
  std::shared_ptr<const void> alive_ = std::make_shared<char>();
};

/// The base of a source that is not described by files, and so holds its own description.
class DerivedSource : public Source {
 public:
  DerivedSource(DType dtype, Shape shape, Labels labels, std::string name)
      : dtype_(dtype),
        shape_(std::move(shape)),
        labels_(std::move(labels)),
        name_(std::move(name)) {}

  [[nodiscard]] DType dtype() const final { return dtype_; }
  [[nodiscard]] const Shape& shape() const final { return shape_; }
  [[nodiscard]] const Labels& labels() const final { return labels_; }
  [[nodiscard]] std::string name() const final { return name_; }

 private:
  DType dtype_;
  Shape shape_;
  Labels labels_;
  std::string name_;
};

/// A small array, of which every rank has the same copy.
class MemorySource final : public DerivedSource {
 public:
  MemorySource(DType dtype, Shape shape, std::span<const std::byte> elements, Labels labels = {},
               std::string name = "an array");

  void read(Range elements, std::byte* to) const override;

 private:
  std::vector<std::byte> elements_;
};

/// Gives a pointer that does not own the source, for a view of one that outlives the view.
inline std::shared_ptr<const Source> borrowed(const Source& source) {
  return {std::shared_ptr<const Source>(), &source};
}

/// For a result that depends on the order of the rows. Throws InputError if that is in doubt.
void require_settled_order(const Source& source);

/// Calls `visit(rows, columns, elements_before)` for the tiles, at most three, that make up a range
/// of the elements of a matrix.
template <class Visit>
void for_each_tile(Range elements, size_t width, const Visit& visit) {
  for (size_t next = elements.first; next < elements.end();) {
    const size_t left = elements.end() - next;
    const Range columns{next % width, left < width - next % width ? left : width - next % width};
    const Range rows{next / width, columns.count == width ? left / width : 1};
    visit(rows, columns, next - elements.first);
    next += rows.count * columns.count;
  }
}

}  // namespace gpubatch::io
