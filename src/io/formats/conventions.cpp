#include "io/formats/conventions.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>
#include <sstream>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "io/calendar.hpp"
#include "io/formats/members.hpp"
#include "io/read/cast.hpp"
#include "io/read/chunk_cache.hpp"
#include "io/text/number.hpp"

namespace gpubatch::io {
namespace {

class Conventions {
 public:
  Conventions(ArrayFile& array, const Attributes& attributes)
      : array_(array),
        packing_(array.packing),
        attributes_(attributes),
        declared_(array.stored_dtype) {}

  void follow(bool default_fill) {
    if (kind_of(declared_) == 'i' && to_lower(text_of(attributes_, "_Unsigned")) == "true")
      array_.stored_dtype = array_.dtype = find_dtype('u', size_of(declared_)).value();
    read_scaling();
    if (declared_ == DType::boolean) return;
    read_range();
    read_marks("missing_value");
    read_marks("_FillValue");
    const auto fill = default_fill_of(declared_);
    if (fill && default_fill && numbers_of("_FillValue").empty()) {
      packing_.fill_is_default = packing_.is_plain();
      packing_.add_fill(*fill, array_.stored_dtype);
    }
    // NumPy's NaT, which xarray writes with no attribute to mark it.
    if (declared_ == DType::int64 && (counts_from_date(array_.labels.attributes) ||
                                      text_of(attributes_, "dtype").starts_with("timedelta64"))) {
      packing_.differs_from_0_2 = true;
      add_mark(INT64_MIN);
    }
  }

 private:
  [[nodiscard]] const Attribute* find(const std::string& name) const {
    const auto found = attributes_.find(name);
    return found == attributes_.end() ? nullptr : &found->second;
  }

  /// Some programs write numbers as text, even with the f that CDL puts after a float.
  [[nodiscard]] std::vector<long double> numbers_of(const std::string& name) const {
    const Attribute* attribute = find(name);
    if (attribute == nullptr) return {};
    if (!attribute->numbers.empty()) return attribute->numbers;
    std::vector<long double> numbers;
    std::istringstream words(attribute->text);
    for (std::string word; words >> word;) {
      if (word.ends_with(',')) word.pop_back();
      auto number = number_in(word, '.');
      if (!number && word.ends_with('f')) number = number_in(word.substr(0, word.size() - 1), '.');
      if (!number) return {};
      numbers.push_back(*number);
    }
    return numbers;
  }

  [[nodiscard]] double factor(const std::string& name, double usual) const {
    if (find(name) == nullptr) return usual;
    const std::vector<long double> numbers = numbers_of(name);
    if (numbers.size() == 1 && std::isfinite(numbers[0])) return static_cast<double>(numbers[0]);
    throw InputError(
        fmt::format("{}: its {} is not one finite number, so its values cannot be unpacked",
                    array_.name(), name));
  }

  /// In the type that xarray chooses, so that a threshold counts the same values.
  void read_scaling() {
    const Attribute* scale = find("scale_factor");
    const Attribute* offset = find("add_offset");
    if (scale == nullptr && offset == nullptr) return;
    packing_.scale = factor("scale_factor", 1);
    packing_.offset = factor("add_offset", 0);
    const bool is_int32 = !is_float(declared_) && size_of(declared_) == 4;
    const bool in_float32 =
        scale != nullptr && scale->float_type == DType::float32 &&
        (offset == nullptr || (offset->float_type == DType::float32 && !is_int32));
    if (in_float32 && packing_.scales()) packing_.scaled_type = DType::float32;
    // A scale of 1 leaves the values exact, but may still ask for them in float64.
    if (!in_float32 && is_float(declared_)) array_.dtype = DType::float64;
  }

  /// An integer may be written with or without the sign that _Unsigned takes away.
  [[nodiscard]] std::optional<std::uint64_t> element_of(long double number) {
    if (const auto exact = exact_element(number, declared_)) return exact;
    packing_.differs_from_0_2 = true;
    return nearest_element(number, array_.stored_dtype);
  }

  void add_mark(long double number) {
    if (const auto element = element_of(number)) packing_.add_fill(*element, array_.stored_dtype);
  }

  void read_marks(const std::string& name) {
    const Attribute* attribute = find(name);
    if (attribute == nullptr) return;
    const std::vector<long double> numbers = numbers_of(name);
    packing_.differs_from_0_2 |= attribute->numbers.empty() && !numbers.empty();
    if (numbers.empty() && attribute->text.find_first_of("0123456789") != std::string::npos)
      packing_.unread_mark = fmt::format("its {} '{}' is not a number", name, attribute->text);
    for (const long double number : numbers) {
      add_mark(number);
      // The float32 that is nearest to 1e20 stands for that number among float64 values.
      if (attribute->float_type == DType::float32 && declared_ == DType::float64) {
        const double meant =
            number_in(fmt::format("{}", static_cast<float>(number)), '.').value_or(NAN);
        packing_.differs_from_0_2 |= std::isfinite(meant) && meant != number;
        add_mark(meant);
      }
      // One that no packed integer can equal was given as it is once unpacked.
      const long double packed = (number - packing_.offset) / packing_.scale;
      if (!element_of(number) && std::abs(packed - std::round(packed)) < 0.01L)
        add_mark(std::round(packed));
    }
  }

  void read_range() {
    const std::vector<long double> range = numbers_of("valid_range");
    const auto limit = [&](size_t end, const std::string& own_name) -> std::vector<std::uint64_t> {
      const Attribute* attribute = find(range.size() == 2 ? "valid_range" : own_name);
      const std::vector<long double> numbers =
          range.size() == 2 ? std::vector{range[end]} : numbers_of(own_name);
      if (numbers.size() != 1) return {};
      // Arithmetic in xarray leaves a range behind, and no reader of Zarr applies one. Floats on
      // packed integers are in the unpacked units more often than not.
      const bool is_ignored = array_.format == zarr_format.name ||
                              (packing_.scales() && !is_float(declared_) && attribute->float_type);
      const long double inward = end == 0 ? std::ceil(numbers[0]) : std::floor(numbers[0]);
      const long double number = is_float(declared_) ? numbers[0] : inward;
      packing_.differs_from_0_2 |= is_ignored || number != numbers[0] || attribute->numbers.empty();
      const auto element = is_ignored ? std::nullopt : element_of(number);
      return element ? std::vector{*element} : std::vector<std::uint64_t>{};
    };
    packing_.lowest = limit(0, "valid_min");
    packing_.highest = limit(1, "valid_max");
  }

  ArrayFile& array_;
  Packing& packing_;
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

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

void follow_conventions(ArrayFile& array, const Attributes& attributes, bool default_fill) {
  array.labels.name = last_part(array.member);
  for (const char* name : {"units", "calendar", "long_name", "standard_name", "axis", "positive",
                           "gpubatch_methods", "gpubatch_nulls", "gpubatch_float32"}) {
    if (const std::string text = text_of(attributes, name); !text.empty())
      array.labels.attributes[name] = text;
  }
  // xarray's mark on durations.
  if (const std::string type = text_of(attributes, "dtype"); type.starts_with("timedelta64"))
    array.labels.attributes["dtype"] = type;
  Conventions(array, attributes).follow(default_fill);
  // xarray's mark on the bytes that it writes for truth values. With gaps, they come as floats.
  array.labels.are_flags = text_of(attributes, "dtype") == "bool";
  if (array.dtype == DType::int8 && array.labels.are_flags && array.packing.is_plain()) {
    array.stored_dtype = array.dtype = DType::boolean;
  }
}

std::string read_whole(const ArrayFile& array, const SourceFile& source) {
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

std::string choose_variable(const SourceFile& source, const std::vector<Variable>& variables) {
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
