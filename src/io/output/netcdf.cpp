// Classic NetCDF, which every reader opens: version 2, or 5 where the types or sizes need it. The
// same array gives the same bytes.

#include "io/formats/netcdf.hpp"
#include "io/calendar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <set>

#include "core/error.hpp"
#include "io/footprint.hpp"
#include "io/formats/conventions.hpp"
#include "io/output/output_format.hpp"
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

/// Whether some are the value that readers take for missing in an integer without a _FillValue.
bool holds_fill(Elements elements, size_t count) {
  if (is_float(elements.dtype) || elements.dtype == DType::boolean) return false;
  Packing packing;
  // netCDF4-python masks these two as well, though the C library's tools do not.
  const std::uint64_t of_bytes = elements.dtype == DType::int8 ? 0x81 : 0xff;
  packing.fills = {default_fill_of(elements.dtype).value_or(of_bytes)};
  return packing.misses_any(elements, count);
}

/// For integers that hold their fill value. Naming another would have xarray read them as floats.
DType widened(DType dtype, const File& file) {
  if (const auto wider = find_dtype('i', 2 * size_of(dtype))) return *wider;
  throw InputError(
      fmt::format("cannot write {}: a value is NetCDF's fill value for {}, which its readers take "
                  "for missing; name it .parquet or .npy",
                  file.name(), name_of(dtype)));
}

/// Texts are all padded to the longest.
size_t longest_length(const std::vector<std::string>& texts) {
  size_t width = 1;
  for (const std::string& text : texts) width = std::max(width, text.size());
  return width;
}

class NetcdfWriter {
 public:
  explicit NetcdfWriter(const Writing& writing) : file_(writing.file) {
    const Labels& labels = writing.labels;
    const std::vector<Field>& fields = writing.fields.list;
    std::vector<Axis> axes = axes_of(labels, writing.array.shape());
    const std::vector<std::string> names =
        fields.empty() ? std::vector{labels.name} : axes.back().texts;
    if (!fields.empty()) axes.pop_back();
    std::vector<size_t> dimensions;
    for (const Axis& axis : axes) {
      const std::string usual =
          axis.texts.empty() ? fmt::format("dim_{}", dimensions.size()) : "column";
      dimensions.push_back(add_dimension(axis.name.empty() ? usual : axis.name, axis.length));
    }
    std::string auxiliary;
    const auto add_auxiliary = [&](const std::vector<Axis>& coordinates,
                                   const std::vector<size_t>& along) {
      for (const Axis& coordinate : coordinates) {
        if (coordinate.is_projection || !coordinate.has_coordinates() || coordinate.name.empty())
          continue;
        const std::string name = unused_name(coordinate.name);
        add_coordinates(name, along, coordinate);
        auxiliary += (auxiliary.empty() ? "" : " ") + name;
      }
    };
    for (size_t i = 0; i < axes.size(); ++i) {
      const std::string own_name = dimensions_[i].first;
      add_coordinates(own_name, {i}, axes[i]);
      add_auxiliary(axes[i].auxiliary, {i});
    }
    add_auxiliary(labels.scalars, {});
    // An axis of length 0 is the record dimension, and a variable then has the size of a record.
    size_t elements = 1;
    for (const Axis& axis : axes) elements *= std::max<size_t>(axis.length, 1);
    for (size_t i = 0; i < names.size(); ++i) {
      const DType dtype = writing.dtype_at(i);
      Item data{unused_name(names[i].empty() ? "values" : names[i]), dimensions, netcdf_type(dtype),
                elements * size_of(dtype),
                fields.empty() ? labels.attributes : fields[i].attributes};
      if (!auxiliary.empty()) data.attributes["coordinates"] = auxiliary;
      if (dtype == DType::boolean) data.attributes["dtype"] = "bool";
      data.nan_fill = is_float(dtype) ? std::optional(dtype) : std::nullopt;
      items_.push_back(data);
    }

    const auto needs_version_5 = [&](const Item& item) {
      return item.type > netcdf_type(DType::float64) ||
             (&item != &items_.back() && item.bytes > INT32_MAX);
    };
    const bool is_large =
        std::ranges::any_of(dimensions_, [](const auto& it) { return it.second > INT32_MAX; });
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

  std::string unused_name(std::string name) {
    std::ranges::replace_if(
        name, [](char letter) { return letter == '/' || (letter >= 0 && letter < ' '); }, '_');
    if (name[0] > 0 && std::isalnum(name[0]) == 0) name[0] = '_';
    // Readers have room for 256 bytes, and some of those are for a suffix.
    size_t length = std::min<size_t>(name.size(), 230);
    while (length > 1 && (static_cast<unsigned char>(name[length]) & 0xc0U) == 0x80U) --length;
    name.resize(length);
    if (name.back() == ' ') name.back() = '_';
    std::string unused = name;
    for (size_t number = 2; !names_.insert(unused).second; ++number)
      unused = fmt::format("{}_{}", name, number);
    return unused;
  }

  size_t add_dimension(const std::string& name, size_t length) {
    dimensions_.emplace_back(unused_name(name), length);
    return dimensions_.size() - 1;
  }

  /// For the time that was added last, whose stamps would otherwise pass for the next period's.
  void add_bounds(std::vector<size_t> along, const Axis& time) {
    const auto scale = time_scale(time.attributes);
    if (time.period_starts.empty() || !scale) return;
    std::vector<double> bounds;
    for (size_t i = 0; i < time.length; ++i) {
      const auto stamp = scale->instant_at(time.number(i), time.dtype);
      const double end = stamp ? scale->time_at(*stamp) : std::nan("");
      bounds.insert(bounds.end(), {std::fmin(time.period_starts[i], end), end});
    }
    const std::string name = unused_name(items_.back().name + "_bnds");
    items_.back().attributes["bounds"] = name;
    const std::string bytes(reinterpret_cast<const char*>(bounds.data()),
                            bounds.size() * sizeof(double));
    along.push_back(add_dimension("bnds", 2));
    items_.push_back({name,
                      along,
                      netcdf_type(DType::float64),
                      bytes.size(),
                      {},
                      big_endian_copy(bytes, DType::float64)});
  }

  void add_coordinates(const std::string& name, std::vector<size_t> along, const Axis& axis) {
    if (!axis.texts.empty()) {
      const size_t width = longest_length(axis.texts);
      std::string letters;
      letters.reserve(axis.texts.size() * width);
      for (const std::string& text : axis.texts)
        letters.append(text).append(width - text.size(), '\0');
      along.push_back(add_dimension(name + "_letters", width));
      items_.push_back({name,
                        along,
                        netcdf::text_type,
                        letters.size(),
                        {{"_Encoding", "utf-8"}},
                        std::move(letters)});
    } else if (!axis.numbers.empty()) {
      const Elements own{axis.dtype, reinterpret_cast<const std::byte*>(axis.numbers.data())};
      const DType dtype = is_float(axis.dtype)           ? common_type(axis.dtype, DType::float32)
                          : holds_fill(own, axis.length) ? widened(axis.dtype, file_)
                                                         : axis.dtype;
      std::string numbers(axis.length * size_of(dtype), '\0');
      cast(own, axis.length, dtype, reinterpret_cast<std::byte*>(numbers.data()), false);
      items_.push_back({name, along, netcdf_type(dtype), numbers.size(), axis.attributes,
                        big_endian_copy(std::move(numbers), dtype)});
      add_bounds(along, axis);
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

  const File& file_;
  std::vector<std::pair<std::string, size_t>> dimensions_;
  std::vector<Item> items_;  ///< the variables; the array's are the last
  std::set<std::string> names_;
  size_t version_ = 2;
};

}  // namespace

size_t netcdf_writer_bytes(const Labels& labels) {
  size_t letters = 0;
  for (const Axis& axis : labels.axes) letters += axis.texts.size() * longest_length(axis.texts);
  if (labels.axes.empty()) letters = labels.row_names.size() * longest_length(labels.row_names);
  return 2 * footprint_of(labels) + letters;
}

std::vector<DType> write_netcdf(const Writing& writing) {
  const size_t front = NetcdfWriter(writing).write_front();
  const size_t variables = std::max<size_t>(writing.fields.list.size(), 1);
  const size_t length = writing.array.shape().elements() / variables;
  std::vector<size_t> offsets{front};
  for (size_t i = 0; i < variables; ++i)
    offsets.push_back(offsets.back() + round_up(length * size_of(writing.dtype_at(i)), 4));

  const size_t pitch = size_of(writing.array.dtype());
  std::vector<std::atomic<bool>> has_fill(variables);
  for_each_block(writing, variables, [&](Range elements, std::span<std::byte> block) {
    const size_t count = elements.count / variables;
    std::vector<std::byte> gathered(variables > 1 ? count * pitch : 0);
    std::byte* values = variables > 1 ? gathered.data() : block.data();
    for (size_t i = 0; i < variables; ++i) {
      const size_t size = size_of(writing.dtype_at(i));
      if (variables > 1) copy_runs(&block[i * pitch], variables * pitch, values, size, count, size);
      if (holds_fill({writing.dtype_at(i), values}, count)) has_fill[i] = true;
      swap_bytes(values, count, size);
      writing.file.write(offsets[i] + elements.first / variables * size, {values, count * size});
    }
  });
  writing.file.truncate(offsets.back());  // which pads the last variable

  std::vector<DType> needed;
  for (size_t i = 0; i < variables; ++i)
    needed.push_back(has_fill[i] ? widened(writing.dtype_at(i), writing.file)
                                 : writing.dtype_at(i));
  return needed;
}

}  // namespace gpubatch::io
