// Classic NetCDF, which every reader opens: version 2, or 5 where the types or sizes need it. The
// same array gives the same bytes.

#include "io/formats/netcdf.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "io/footprint.hpp"
#include "io/output/dataset.hpp"
#include "io/read/cast.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {
namespace {

std::string big_endian_copy(std::string elements, DType dtype) {
  swap_bytes(reinterpret_cast<std::byte*>(elements.data()), elements.size() / size_of(dtype),
             size_of(dtype));
  return elements;
}

size_t netcdf_type(DType dtype) {
  if (dtype == DType::boolean) dtype = DType::int8;
  // The first uint8 stands for text.
  const auto found = std::find(netcdf::types.rbegin(), netcdf::types.rend(), dtype);
  return static_cast<size_t>(netcdf::types.rend() - found);
}

/// Texts are all padded to the longest.
size_t longest_length(std::span<const std::string> texts) {
  size_t width = 1;
  for (const std::string& text : texts) width = std::max(width, text.size());
  return width;
}

class NetcdfWriter {
 public:
  NetcdfWriter(const File& file, OutputDataset& dataset) : file_(file), dataset_(dataset) {
    for (OutputVariable& coordinate : dataset.coordinates) add_coordinate(coordinate);
    for (const std::vector<OutputVariable>& variables : dataset.results) {
      for (const OutputVariable& it : variables) {
        // An axis of length 0 is the record dimension, and a variable has the size of a record.
        size_t elements = 1;
        for (const size_t length : dataset.lengths_of(it)) elements *= std::max<size_t>(length, 1);
        items_.push_back({it.name, it.dimensions, netcdf_type(it.dtype),
                          elements * size_of(it.dtype), it.attributes, "",
                          is_float(it.dtype) ? std::optional(it.dtype) : std::nullopt});
      }
    }

    const auto needs_version_5 = [&](const Item& item) {
      return item.type > netcdf_type(DType::float64) ||
             (&item != &items_.back() && item.bytes > INT32_MAX);
    };
    const bool is_large = std::ranges::any_of(dataset.dimensions,
                                              [](const auto& it) { return it.length > INT32_MAX; });
    version_ = is_large || std::ranges::any_of(items_, needs_version_5) ? 5 : 2;
  }

  /// Writes all that comes before the array's elements, and gives its size.
  [[nodiscard]] size_t write_front() const {
    size_t offset = header(0).size();
    file_.write_text(0, header(offset));
    for (const Item& item : items_) {
      file_.write_text(offset, item.values);
      offset += round_up(item.values.size(), 4);  // What is left out reads as zeros.
    }
    return offset;
  }

 private:
  struct Item {
    std::string name;
    std::vector<size_t> dimensions;
    size_t type;
    size_t bytes;
    TextAttributes attributes;
    std::string values{};
    std::optional<DType> nan_fill{};
  };

  void add_coordinate(OutputVariable& it) {
    if (it.texts.empty()) {
      items_.push_back({it.name, it.dimensions, netcdf_type(it.dtype), it.numbers.size(),
                        it.attributes, big_endian_copy(std::move(it.numbers), it.dtype)});
      return;
    }
    const size_t width = longest_length(it.texts);
    std::string letters;
    letters.reserve(it.texts.size() * width);
    for (const std::string& text : it.texts) letters.append(text).append(width - text.size(), '\0');
    it.dimensions.push_back(dataset_.add_dimension(it.name + "_letters", width));
    items_.push_back({it.name,
                      it.dimensions,
                      netcdf::text_type,
                      letters.size(),
                      {{"_Encoding", "utf-8"}},
                      std::move(letters)});
  }

  static std::string padded(std::string bytes) {
    return bytes.append((4 - bytes.size() % 4) % 4, '\0');
  }

  static std::string word(size_t number, size_t bytes) {
    std::string text(bytes, '\0');
    for (size_t i = bytes; i-- > 0; number >>= 8U) text[i] = static_cast<char>(number);
    return text;
  }

  [[nodiscard]] std::string count(size_t number) const {
    return version_ == 5 ? word(number, 8) : word(std::min<size_t>(number, UINT32_MAX), 4);
  }
  [[nodiscard]] std::string counted_text(const std::string& text) const {
    return count(text.size()) + padded(text);
  }
  [[nodiscard]] std::string list(size_t tag, size_t items) const {
    return word(items == 0 ? 0 : tag, 4) + count(items);
  }

  [[nodiscard]] std::string attributes_of(const Item& item) const {
    std::string bytes =
        list(netcdf::attributes_tag, item.attributes.size() + (item.nan_fill ? 1 : 0));
    for (const auto& [name, text] : item.attributes) {
      bytes.append(counted_text(name))
          .append(word(netcdf::text_type, 4))
          .append(counted_text(text));
    }
    if (!item.nan_fill) return bytes;
    return bytes + counted_text("_FillValue") + word(item.type, 4) + count(1) +
           word(exact_element(NAN, *item.nan_fill).value(), size_of(*item.nan_fill));
  }

  [[nodiscard]] std::string header(size_t offset) const {
    std::string bytes = "CDF" + word(version_, 1) + count(0) +
                        list(netcdf::dimensions_tag, dataset_.dimensions.size());
    for (const auto& [name, length] : dataset_.dimensions)
      bytes.append(counted_text(name)).append(count(length));
    bytes += attributes_of({"", {}, 0, 0, dataset_.attributes}) +
             list(netcdf::variables_tag, items_.size());
    for (const Item& item : items_) {
      bytes.append(counted_text(item.name)).append(count(item.dimensions.size()));
      for (const size_t dimension : item.dimensions) bytes += count(dimension);
      bytes.append(attributes_of(item))
          .append(word(item.type, 4))
          .append(count(round_up(item.bytes, 4)))
          .append(word(offset, 8));
      offset += round_up(item.bytes, 4);
    }
    return bytes;
  }

  const File& file_;
  OutputDataset& dataset_;
  std::vector<Item> items_;  ///< the variables; the results are the last
  size_t version_ = 2;
};

}  // namespace

size_t netcdf_writer_bytes(const Labels& labels) {
  size_t letters = 0;
  for (const Axis& axis : labels.axes) letters += axis.texts.size() * longest_length(axis.texts);
  if (labels.axes.empty()) letters = labels.row_names.size() * longest_length(labels.row_names);
  return 2 * footprint_of(labels) + letters;
}

void write_netcdf(std::span<const Writing> arrays, const std::string& history) {
  const File& file = arrays.front().file;
  OutputDataset dataset(arrays, history, file.name(), true);
  // A variable that has no elements has no place either, and those after it would be misplaced.
  const auto is_empty = [](const Writing& it) { return it.array.shape().elements() == 0; };
  if (arrays.size() > 1 && std::ranges::any_of(arrays, is_empty)) {
    throw InputError("cannot write " + file.name() +
                     ": classic NetCDF cannot hold an empty result beside others; give --compress");
  }
  size_t end = NetcdfWriter(file, dataset).write_front();
  for (const Writing& writing : arrays) {
    const size_t variables = std::max<size_t>(writing.fields.list.size(), 1);
    const size_t length = writing.array.shape().elements() / variables;
    std::vector<size_t> offsets;
    for (size_t i = 0; i < variables; ++i) {
      offsets.push_back(end);
      end += round_up(length * size_of(writing.dtype_at(i)), 4);
    }
    for_each_variable(writing, [&](size_t i, Range elements, std::byte* values) {
      const size_t size = size_of(writing.dtype_at(i));
      swap_bytes(values, elements.count, size);
      file.write(offsets[i] + elements.first * size, {values, elements.count * size});
    });
  }
  file.truncate(end);  // which pads the last variable
}

}  // namespace gpubatch::io
