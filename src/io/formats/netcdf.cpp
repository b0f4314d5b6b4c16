// Classic NetCDF, versions 1, 2 and 5. Its library reads on one thread, and gives zeros for what a
// truncated file lacks. The header tells where the values lie, and they are plain.

#include "io/formats/netcdf.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "io/formats/byte_cursor.hpp"
#include "io/formats/coordinates.hpp"
#include "io/formats/members.hpp"
#include "io/formats/plain.hpp"

namespace gpubatch::io {
namespace {

class ClassicFile {
 public:
  explicit ClassicFile(const SourceFile& source)
      : source_(source), cursor_(source, 4), count_bytes_(source.head[3] == 5 ? 8 : 4) {
    records_ = count();
    each_in_list(netcdf::dimensions_tag, [&] { dimensions_.push_back({name(), count()}); });
    attributes();
    each_in_list(netcdf::variables_tag, [&] { read_variable(); });
    measure_records();
  }

  [[nodiscard]] ArrayFile describe() const {
    const size_t number = find(choose_variable(source_, variables_)).value();
    const SourceFile source = with_member(source_, variables_[number].name);
    if (places_[number].is_text) source.refuse("it holds strings, not numbers");
    ArrayFile array = array_of(source, number);
    std::vector<io::Dimension> dimensions;
    for (const size_t dimension : places_[number].dimensions) {
      const std::string& name = dimensions_[dimension].name;
      const auto own = find(name);
      dimensions.push_back(
          {name, own && variables_[*own].is_axis ? coordinate(name) : std::nullopt});
    }
    read_coordinates(array, source, variables_[number].attributes, dimensions,
                     [&](const std::string& name) { return coordinate(name); });
    return array;
  }

 private:
  struct Dimension {
    std::string name;
    size_t length;  ///< The record dimension has length 0.
  };
  struct Place {
    std::vector<size_t> dimensions{};
    bool is_text = false;
    DType dtype = DType::uint8;
    size_t offset = 0;
  };

  size_t count() { return cursor_.big_endian(count_bytes_); }

  std::string padded(size_t elements, size_t element_bytes) {
    if (elements > cursor_.left()) cursor_.refuse();
    const size_t bytes = elements * element_bytes;
    return std::string(cursor_.take(round_up(bytes, 4)).substr(0, bytes));
  }

  std::string name() { return padded(count(), 1); }

  Place type() {
    const size_t code = cursor_.big_endian(4);
    if (code == 0 || code > netcdf::types.size()) cursor_.refuse();
    return {.is_text = code == netcdf::text_type, .dtype = netcdf::types.at(code - 1)};
  }

  template <class ReadItem>
  void each_in_list(size_t tag, const ReadItem& read_item) {
    const size_t found = cursor_.big_endian(4);
    const size_t items = count();
    constexpr size_t most_items = 1'000'000;
    if ((found != tag && (found != 0 || items != 0)) || items > most_items) cursor_.refuse();
    for (size_t i = 0; i < items; ++i) read_item();
  }

  Attributes attributes() {
    Attributes all;
    each_in_list(netcdf::attributes_tag, [&] {
      Attribute& attribute = all[name()];
      const Place kind = type();
      const size_t length = count();
      Axis values{
          .length = length, .dtype = kind.dtype, .numbers = padded(length, size_of(kind.dtype))};
      if (is_float(kind.dtype)) attribute.float_type = kind.dtype;
      if (kind.is_text) attribute.text = values.numbers.substr(0, values.numbers.find('\0'));
      swap_bytes(reinterpret_cast<std::byte*>(values.numbers.data()), length, size_of(kind.dtype));
      for (size_t i = 0; !kind.is_text && i < std::min<size_t>(length, most_attribute_numbers);
           ++i) {
        attribute.numbers.push_back(values.number(i));
      }
    });
    return all;
  }

  void read_variable() {
    const std::string variable = name();
    constexpr size_t most_axes = 1024;
    std::vector<size_t> dimensions(std::min(count(), most_axes + 1));
    for (size_t axis = 0; axis < dimensions.size(); ++axis) {
      dimensions[axis] = count();
      if (axis == most_axes || dimensions[axis] >= dimensions_.size() ||
          (axis > 0 && dimensions_[dimensions[axis]].length == 0)) {
        cursor_.refuse();
      }
    }
    const bool is_axis = !dimensions.empty() && dimensions_[dimensions[0]].name == variable;
    variables_.push_back({variable, attributes(), is_axis});
    Place& place = places_.emplace_back(type());
    place.dimensions = std::move(dimensions);
    count();  // its size, which overflows in large files
    place.offset = cursor_.big_endian(source_.head[3] == 1 ? 4 : 8);
  }

  [[nodiscard]] size_t length_of(size_t dimension) const {
    return dimensions_[dimension].length == 0 ? records_ : dimensions_[dimension].length;
  }

  [[nodiscard]] Shape shape_of(const Place& place) const try {
    std::vector<size_t> axes(place.dimensions.size());
    std::ranges::transform(place.dimensions, axes.begin(),
                           [&](size_t it) { return length_of(it); });
    return Shape(axes);
  } catch (const InputError& error) {
    source_.refuse(error.what());
  }

  [[nodiscard]] bool has_records(const Place& place) const {
    return !place.dimensions.empty() && dimensions_[place.dimensions[0]].length == 0;
  }

  /// A record holds a row of each variable that has them, padded unless there is only one.
  void measure_records() {
    const size_t size = source_.file->stamp().bytes;
    const size_t stated = std::exchange(records_, 0);
    const auto variables =
        std::ranges::count_if(places_, [&](const Place& it) { return has_records(it); });
    size_t first = size;
    for (const Place& place : places_) {
      if (!has_records(place)) continue;
      const size_t bytes =
          round_up(shape_of(place).columns() * size_of(place.dtype), variables > 1 ? 4 : 1);
      if (__builtin_add_overflow(record_bytes_, bytes, &record_bytes_)) cursor_.refuse();
      first = std::min(first, place.offset);
    }
    const bool was_streamed = stated == (count_bytes_ == 8 ? SIZE_MAX : UINT32_MAX);
    records_ = was_streamed ? (size - first) / std::max<size_t>(record_bytes_, 1) : stated;

    for (const Place& place : places_) {
      const Shape shape = shape_of(place);
      if (shape.elements() == 0) continue;
      const size_t row_bytes = shape.columns() * size_of(place.dtype);
      const Uint128 end =
          Uint128{shape.rows() - 1} * (has_records(place) ? record_bytes_ : row_bytes) + row_bytes +
          place.offset;
      if (place.offset < cursor_.offset()) cursor_.refuse();
      if (end > size)
        source_.refuse(
            fmt::format("it is truncated: it holds {} bytes, and its header needs {}", size, end));
    }
  }

  [[nodiscard]] std::optional<size_t> find(const std::string& variable) const {
    const auto found = std::ranges::find(variables_, variable, &Variable::name);
    if (found == variables_.end()) return std::nullopt;
    return static_cast<size_t>(found - variables_.begin());
  }

  [[nodiscard]] ArrayFile stored_array(const SourceFile& source, const Place& place) const {
    const Shape shape = shape_of(place);
    const bool has_gaps =
        has_records(place) && record_bytes_ != shape.columns() * size_of(place.dtype);
    return plain_array(
        source, place.dtype, shape,
        {.offset = place.offset, .big_endian = true, .row_pitch = has_gaps ? record_bytes_ : 0});
  }

  [[nodiscard]] ArrayFile array_of(const SourceFile& source, size_t number) const {
    ArrayFile array = stored_array(source, places_[number]);
    follow_conventions(array, variables_[number].attributes, true);
    return array;
  }

  [[nodiscard]] std::optional<Coordinate> coordinate(const std::string& variable) const {
    const auto number = find(variable);
    if (!number) return std::nullopt;
    const Place& place = places_[*number];
    SourceFile source = source_;
    source.member = variable;
    Coordinate found{variable, {}, variables_[*number].attributes};
    for (const size_t dimension : place.dimensions)
      found.dimensions.push_back(dimensions_[dimension].name);
    if (!place.is_text) {
      found.numbers = array_of(source, *number);
      return found;
    }
    // The last axis runs along the letters, unless it is the axis that these label.
    const bool has_words = !place.dimensions.empty() && found.dimensions.back() != variable;
    const size_t width = has_words ? length_of(place.dimensions.back()) : 1;
    if (has_words) found.dimensions.pop_back();
    found.read_texts = [source, width, letters = stored_array(source, place)] {
      return fixed_width_texts(read_whole(letters, source), width);
    };
    return found;
  }

  const SourceFile& source_;
  ByteCursor cursor_;
  size_t count_bytes_;
  size_t records_ = 0;
  size_t record_bytes_ = 0;
  std::vector<Dimension> dimensions_;
  std::vector<Variable> variables_;
  std::vector<Place> places_;  ///< of those
};

bool is_classic_netcdf(const SourceFile& source) {
  return source.head.starts_with("CDF\1") || source.head.starts_with("CDF\2") ||
         source.head.starts_with("CDF\5");
}

}  // namespace

const Format netcdf_format{
    .name = "netcdf",
    .recognises = is_classic_netcdf,
    .describe = [](const SourceFile& source) { return ClassicFile(source).describe(); },
    .is_container = true};

}  // namespace gpubatch::io
