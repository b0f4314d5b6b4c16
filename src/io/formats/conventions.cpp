#include "io/formats/conventions.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "io/formats/members.hpp"
#include "io/read/cast.hpp"
#include "io/read/chunk_cache.hpp"
#include "io/text/number.hpp"

namespace gpubatch::io {
namespace {

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

class Conventions {
 public:
  Conventions(ArrayFile& array, const Attributes& attributes)
      : array_(array), attributes_(attributes), declared_(array.stored_dtype) {}

  void follow(bool default_fill) {
    const std::string is_unsigned = text_of(attributes_, "_Unsigned");
    if (kind_of(declared_) == 'i' && (is_unsigned == "true" || is_unsigned == "True")) {
      array_.stored_dtype = array_.dtype = find_dtype('u', size_of(declared_)).value();
    }
    Packing& packing = array_.packing;
    const auto scale = factor("scale_factor", 1);
    const auto offset = factor("add_offset", 0);
    if (scale && offset) packing = {*scale, *offset};
    if (declared_ == DType::boolean) return;

    if (const auto range = elements("valid_range", 2); !range.empty()) {
      packing.lowest = {range[0]};
      packing.highest = {range[1]};
    } else {
      packing.lowest = elements("valid_min", 1);
      packing.highest = elements("valid_max", 1);
    }
    for (const auto missing : elements("missing_value", 0)) packing.add_fill(missing, array_.dtype);
    const auto fills = elements("_FillValue", 1);
    for (const auto fill : fills) packing.add_fill(fill, array_.dtype);
    if (const auto fill = default_fill_of(declared_); fill && default_fill && fills.empty()) {
      packing.fill_is_default = packing.is_plain();
      packing.add_fill(*fill, array_.dtype);
    }
  }

 private:
  std::optional<double> factor(const std::string& name, double usual) {
    const auto found = attributes_.find(name);
    if (found == attributes_.end()) return usual;
    if (found->second.numbers.size() == 1)
      return static_cast<double>(found->second.numbers.front());
    const auto number = number_in(found->second.text, '.');
    if (!number) warn(name, "is not one number, so the values are not scaled");
    return number;
  }

  /// The attribute's numbers as stored elements; none unless each is exactly one. A `count` of 0
  /// allows any number of them.
  std::vector<std::uint64_t> elements(const std::string& name, size_t count) {
    const auto found = attributes_.find(name);
    if (found == attributes_.end()) return {};
    const std::vector<long double>& numbers = found->second.numbers;
    std::vector<std::uint64_t> words;
    for (const long double number : numbers) {
      if (const auto word = exact_element(number, declared_)) words.push_back(*word);
    }
    if (!words.empty() && words.size() == numbers.size() && (count == 0 || words.size() == count))
      return words;
    const std::string shown =
        numbers.empty() ? found->second.text : fmt::format("{}", static_cast<double>(numbers[0]));
    warn(name,
         fmt::format(
             "is not {} of {}, and is ignored{}", count == 2 ? "two numbers" : "a number",
             name_of(declared_),
             name.starts_with("valid") ? "" : fmt::format("; --missing {} would count it", shown)));
    return {};
  }

  void warn(const std::string& name, const std::string& why) {
    array_.warnings.push_back(fmt::format("{}: its {} {}", array_.name(), name, why));
  }

  ArrayFile& array_;
  const Attributes& attributes_;
  DType declared_;
};

}  // namespace

std::optional<std::uint64_t> default_fill_of(DType dtype) {
  if (dtype == DType::float32 || dtype == DType::float64)
    return nearest_element(9.9692099683868690e+36, dtype);
  if (is_float(dtype) || size_of(dtype) == 1) return std::nullopt;
  const long double span = std::ldexp(1.0L, static_cast<int>(8 * size_of(dtype)));
  const long double inset = size_of(dtype) == 8 ? 2 : 1;
  return exact_element(kind_of(dtype) == 'u' ? span - inset : inset - span / 2, dtype);
}

std::string text_of(const Attributes& attributes, const std::string& name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? "" : found->second.text;
}

void follow_conventions(ArrayFile& array, const Attributes& attributes, bool default_fill) {
  Conventions(array, attributes).follow(default_fill);
  // xarray's mark on the bytes that it writes for truth values.
  if (array.dtype == DType::int8 && text_of(attributes, "dtype") == "bool" &&
      array.packing.is_plain()) {
    array.stored_dtype = array.dtype = DType::boolean;
  }
  array.labels.name = last_part(array.member);
  for (const char* name : {"units", "calendar", "long_name", "standard_name", "axis", "positive"}) {
    if (const std::string text = text_of(attributes, name); !text.empty())
      array.labels.attributes[name] = text;
  }
}

std::string read_whole(const ArrayFile& array, const Source& source) {
  std::string bytes(array.shape.elements() * size_of(array.dtype), '\0');
  if (bytes.empty()) return bytes;
  ChunkCache cache;
  open_array(array, cache, source.file)
      ->read({0, array.shape.elements()}, reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

std::vector<std::string> fixed_width_texts(std::string_view bytes, size_t width) {
  std::vector<std::string> texts;
  for (size_t at = 0; at < bytes.size(); at += width) {
    const std::string_view text = bytes.substr(at, width);
    texts.emplace_back(text.substr(0, text.find('\0')));
  }
  return texts;
}

Axis bare_axis(const std::string& name, size_t length) {
  const std::string plain = last_part(name);
  const std::string stem = plain.substr(0, plain.find_last_not_of("0123456789") + 1);
  return {length, stem == "dim_" || stem == "phony_dim_" ? "" : plain};
}

Axis axis_from(const ArrayFile& variable, const Source& source, size_t length) {
  Axis axis = bare_axis(variable.member, length);
  if (variable.shape.axes().size() != 1 || variable.shape.rows() < length || length == 0 ||
      length > most_coordinates) {
    return axis;
  }
  ArrayFile coordinates = variable;
  coordinates.packing = {variable.packing.scale, variable.packing.offset};
  if (coordinates.packing.scales()) coordinates.dtype = DType::float64;
  axis.dtype = coordinates.dtype;
  axis.attributes = variable.labels.attributes;
  coordinates.shape = Shape({length});
  axis.numbers = read_whole(coordinates, source);
  return axis;
}

Axis axis_from(const std::string& name, std::vector<std::string> texts, size_t length) {
  Axis axis = bare_axis(name, length);
  if (texts.size() == length) axis.texts = std::move(texts);
  return axis;
}

void set_axes(ArrayFile& array, std::vector<Axis> axes) {
  if (axes.size() == 2) array.labels.columns = axes[1].texts;
  array.labels.axes = std::move(axes);
}

std::string choose_variable(const Source& source, const std::vector<Variable>& variables) {
  std::set<std::string, std::less<>> helpers;
  for (const auto& variable : variables) {
    for (const char* name : {"bounds", "climatology", "coordinates", "grid_mapping"}) {
      const std::string text = text_of(variable.attributes, name);
      for (const std::string_view word : split(text, ' ')) helpers.emplace(word);
    }
  }
  std::vector<std::string> names;
  std::vector<std::string> all;
  for (const Variable& variable : variables) {
    all.push_back(variable.name);
    if (!helpers.contains(last_part(variable.name)) && !variable.is_axis)
      names.push_back(variable.name);
  }
  return choose_member(source, all, names);
}

}  // namespace gpubatch::io
