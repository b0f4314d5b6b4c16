#pragma once

#include <algorithm>

#include "io/formats/hdf5_library.hpp"
#include "io/read/chunked_reader.hpp"
#include "io/read/codecs.hpp"

namespace gpubatch::io::hdf5 {

Handle open_file(const std::string& path);
/// Nothing if there is none of that name.
std::optional<Handle> open_dataset(hid_t place, const std::string& name);

/// How an array differs from the dataset that holds it.
struct View {
  bool is_reversed = false;  ///< MATLAB stores its axes last to first.
  std::uint64_t fill = 0;    ///< A NetCDF variable has this element past the dataset's end.

  /// Converts from the dataset's order of axes to the array's, or back.
  template <class Item>
  [[nodiscard]] std::vector<Item> turned(std::vector<Item> items) const {
    if (is_reversed) std::ranges::reverse(items);
    return items;
  }
};
std::string pack_view(const View& view);

/// The values of an open dataset. Hold lock() for all of it.
class Dataset {
 public:
  /// Throws InputError unless it holds numbers.
  explicit Dataset(Handle dataset);

  [[nodiscard]] hid_t id() const { return dataset_; }
  [[nodiscard]] hid_t properties() const { return properties_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] H5D_layout_t layout() const;
  /// Whether its elements are IEEE's or two's complement, in either byte order; and if big-endian.
  [[nodiscard]] std::optional<bool> is_big_endian() const;

  /// That of its chunks, or if it has none, of pieces that the library reads well.
  [[nodiscard]] std::vector<size_t> chunk_extent() const;
  /// Returns the dataset's filters, if all can be undone without the library.
  [[nodiscard]] std::optional<std::vector<Codec>> codecs() const;
  /// Puts a chunk's bytes, as stored, in `work`'s first buffer. Gives their number, or 0 if there
  /// are none; `skipped` gets a bit for each filter that they did not go through.
  size_t read_encoded(const std::vector<Range>& box, size_t most_bytes, DecodeBuffers& work,
                      std::uint32_t& skipped) const;

  /// Through the library, into an array of the box's own shape. The box may reach past the end.
  void read_box(const std::vector<Range>& box, std::byte* to) const;

 private:
  Handle dataset_;
  Handle properties_;
  Handle stored_type_;
  Handle space_;
  DType dtype_;
  Handle memory_type_;
  Shape shape_;
};

}  // namespace gpubatch::io::hdf5
