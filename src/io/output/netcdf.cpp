// Classic NetCDF, which every reader opens: version 2, or 5 where the types or sizes need it. The
// same array gives the same bytes.

#include "io/formats/netcdf.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <set>

#include "io/formats/conventions.hpp"
#include "io/output/output_format.hpp"
#include "io/read/cast.hpp"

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

class NetcdfWriter {
 public:
  explicit NetcdfWriter(const Writing& writing) {
    const Labels& labels = writing.labels;
    const DType dtype = writing.array.dtype();
    const std::vector<Axis> axes = axes_of(labels, writing.array.shape());
    std::vector<size_t> dimensions;
    for (const Axis& axis : axes) {
      const std::string usual =
          axis.texts.empty() ? fmt::format("dim_{}", dimensions.size()) : "column";
      dimensions.push_back(add_dimension(axis.name.empty() ? usual : axis.name, axis.length));
    }
    for (size_t i = 0; i < axes.size(); ++i) add_coordinates(i, axes[i]);
    Item data{unused_name(labels.name.empty() ? "values" : labels.name), dimensions,
              netcdf_type(dtype), writing.array.bytes(), labels.attributes};
    if (dtype == DType::boolean) data.attributes["dtype"] = "bool";
    data.nan_fill = is_float(dtype) ? std::optional(dtype) : std::nullopt;
    items_.push_back(data);

    const auto needs_version_5 = [](const Item& item) {
      return item.type > netcdf_type(DType::float64);
    };
    const bool is_large =
        std::ranges::any_of(dimensions_, [](const auto& it) { return it.second > INT32_MAX; });
    version_ = is_large || std::ranges::any_of(items_, needs_version_5) ? 5 : 2;
  }

  /// All that comes before the array's elements.
  [[nodiscard]] std::string front() {
    const size_t size = header(0).size();
    std::string bytes = header(size);
    for (const Item& item : items_) bytes += padded(item.values);
    return bytes;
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

  std::string unused_name(std::string name) {
    std::ranges::replace_if(
        name, [](char letter) { return letter == '/' || (letter >= 0 && letter < ' '); }, '_');
    if (name[0] > 0 && std::isalnum(name[0]) == 0) name[0] = '_';
    std::string unused = name;
    for (size_t number = 2; !names_.insert(unused).second; ++number)
      unused = fmt::format("{}_{}", name, number);
    return unused;
  }

  size_t add_dimension(const std::string& name, size_t length) {
    dimensions_.emplace_back(unused_name(name), length);
    return dimensions_.size() - 1;
  }

  void add_coordinates(size_t dimension, const Axis& axis) {
    const std::string name = dimensions_[dimension].first;
    if (!axis.texts.empty()) {
      const size_t width =
          std::max<size_t>(std::ranges::max(axis.texts, {}, &std::string::size).size(), 1);
      std::string letters;
      for (const std::string& text : axis.texts)
        letters.append(text).append(width - text.size(), '\0');
      items_.push_back({name,
                        {dimension, add_dimension(name + "_letters", width)},
                        netcdf::text_type,
                        letters.size(),
                        {{"_Encoding", "utf-8"}},
                        letters});
    } else if (!axis.numbers.empty()) {
      const DType dtype =
          is_float(axis.dtype) ? common_type(axis.dtype, DType::float32) : axis.dtype;
      std::string numbers(axis.length * size_of(dtype), '\0');
      cast({axis.dtype, reinterpret_cast<const std::byte*>(axis.numbers.data())}, axis.length,
           dtype, reinterpret_cast<std::byte*>(numbers.data()), false);
      items_.push_back({name,
                        {dimension},
                        netcdf_type(dtype),
                        numbers.size(),
                        axis.attributes,
                        big_endian_copy(numbers, dtype)});
    }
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
    std::string bytes =
        "CDF" + word(version_, 1) + count(0) + list(netcdf::dimensions_tag, dimensions_.size());
    for (const auto& [name, length] : dimensions_)
      bytes.append(counted_text(name)).append(count(length));
    bytes += list(netcdf::attributes_tag, 0) + list(netcdf::variables_tag, items_.size());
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

  std::vector<std::pair<std::string, size_t>> dimensions_;
  std::vector<Item> items_;  ///< the variables; the array is the last, and so may be of any size
  std::set<std::string> names_;
  size_t version_ = 2;
};

}  // namespace

void write_netcdf(const Writing& writing) {
  const std::string front = NetcdfWriter(writing).front();
  const DType dtype = writing.array.dtype();
  writing.file.write_text(0, front);
  Packing default_fill;
  if (const auto fill = default_fill_of(dtype); fill && !is_float(dtype))
    default_fill.fills = {*fill};
  std::atomic<bool> holds_fill = false;
  for_each_block(writing, 1, [&](Range elements, std::span<std::byte> values) {
    if (!default_fill.is_plain() && default_fill.misses_any({dtype, values.data()}, elements.count))
      holds_fill = true;
    swap_bytes(values.data(), elements.count, size_of(dtype));
    writing.file.write(front.size() + elements.first * size_of(dtype), values);
  });
  const size_t bytes = writing.array.bytes();
  writing.file.write_text(front.size() + bytes, std::string(round_up(bytes, 4) - bytes, '\0'));
  if (!holds_fill) return;
  writing.warnings.push_back(
      fmt::format("{} holds NetCDF's fill value for {}, which readers take for missing; a wider "
                  "--output-dtype avoids that",
                  writing.file.name(), name_of(dtype)));
}

}  // namespace gpubatch::io
