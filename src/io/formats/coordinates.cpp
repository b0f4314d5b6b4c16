#include "io/formats/coordinates.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "core/hash.hpp"
#include "io/calendar.hpp"
#include "io/digest.hpp"
#include "io/footprint.hpp"
#include "io/read/cast.hpp"
#include "io/read/chunk_cache.hpp"

namespace gpubatch::io {
namespace {

/// A name that a library made up counts as none.
std::string axis_name(const std::string& name) {
  const std::string plain = last_part(name);
  const std::string stem = plain.substr(0, plain.find_last_not_of("0123456789") + 1);
  return stem == "dim_" || stem == "phony_dim_" ? "" : plain;
}

std::vector<double> as_doubles(const Axis& axis) {
  std::vector<double> values(axis.length);
  cast({axis.dtype, reinterpret_cast<const std::byte*>(axis.numbers.data())}, axis.length,
       DType::float64, reinterpret_cast<std::byte*>(values.data()), true);
  return values;
}

/// Reads a variable's numbers in blocks, with NaN for those that are marked as missing. A valid
/// range is not applied: that of longitudes is often stale.
class NumberReader {
 public:
  NumberReader(ArrayFile variable, const SourceFile& source) : variable_(std::move(variable)) {
    Packing& packing = variable_.packing;
    packing.lowest.clear();
    packing.highest.clear();
    if (packing.fill_is_default) packing.fills.clear();
    variable_.dtype = packing.scales() ? packing.scaled_type : variable_.stored_dtype;
    if (!is_float(variable_.dtype)) integer_marks_.fills = std::exchange(packing.fills, {});
    // A time keeps its NaT, and so its nanoseconds.
    if (counts_from_date(variable_.labels.attributes))
      std::erase(integer_marks_.fills, static_cast<std::uint64_t>(INT64_MIN));
    reader_ = open_array(variable_, cache_, source.file);
  }

  /// Integers stay exact unless some are missing.
  [[nodiscard]] Axis read(Range elements) const {
    const DType dtype = variable_.dtype;
    Axis part{.length = elements.count,
              .dtype = dtype,
              .numbers = std::string(elements.count * size_of(dtype), '\0'),
              .attributes = variable_.labels.attributes};
    auto* bytes = reinterpret_cast<std::byte*>(part.numbers.data());
    reader_->read(elements, bytes);
    if (integer_marks_.is_plain() || !integer_marks_.misses_any({dtype, bytes}, part.length))
      return part;
    std::vector<double> values = as_doubles(part);
    for (size_t i = 0; i < values.size(); ++i) {
      if (integer_marks_.misses_any({dtype, bytes + i * size_of(dtype)}, 1))
        values[i] = std::nan("");
    }
    part.set_numbers(values);
    return part;
  }

 private:
  ArrayFile variable_;
  Packing integer_marks_;
  ChunkCache cache_;
  std::unique_ptr<Reader> reader_;
};

/// One grid is often saved in both precisions, so its cells count as float32.
std::vector<std::uint64_t> hashes_of_cells(const Axis& cells) {
  if (counts_from_date(cells.attributes)) return hashes_of(cells);
  std::vector<std::uint64_t> hashes;
  hashes.reserve(cells.length);
  for (double value : as_doubles(cells)) {
    if (is_float(cells.dtype)) value = static_cast<float>(value) + 0.0F;  // The sum turns -0 to 0.
    const std::string_view bytes(reinterpret_cast<const char*>(&value), sizeof(value));
    hashes.push_back(std::isnan(value) ? 0 : hash_of(bytes));
  }
  return hashes;
}

Axis part_of(const Axis& cells, Range range) {
  const size_t size = size_of(cells.dtype);
  return {.length = range.count,
          .dtype = cells.dtype,
          .numbers = cells.numbers.substr(range.first * size, range.count * size),
          .attributes = cells.attributes};
}

constexpr size_t hashed_at_once = 256 * kib;

class CoordinateReader {
 public:
  CoordinateReader(const SourceFile& source, const Attributes& attributes,
                   const FindCoordinate& find)
      : source_(source), attributes_(attributes), find_(find) {}

  /// A coordinate that runs along one axis, or none.
  [[nodiscard]] Axis vector_of(const Coordinate& coordinate, size_t length) const {
    Axis axis{length};
    const size_t most = coordinate.numbers ? most_coordinates : most_names;
    if (length > 0 && (length <= most || source_.options.compares_labels)) {
      axis = coordinate.numbers ? numbers_of(coordinate, length) : texts_of(coordinate, length);
    }
    axis.name = axis_name(coordinate.name);
    if (length > 0 && !axis.has_coordinates()) axis.omitted = {last_part(coordinate.name)};
    return axis;
  }

  void add_auxiliary(const Coordinate& coordinate, const std::vector<Dimension>& dimensions,
                     Labels& labels) const {
    std::vector<Axis*> spanned;
    for (const std::string& name : coordinate.dimensions) {
      const auto found = std::ranges::find(dimensions, name, &Dimension::name);
      if (found == dimensions.end() || name.empty()) return;
      spanned.push_back(&labels.axes[static_cast<size_t>(found - dimensions.begin())]);
    }
    if (spanned.size() > 1) {
      std::optional<Axis> cells = cells_of(coordinate, spanned);
      if (source_.options.compares_labels) project(coordinate, cells, spanned, labels.axes[0]);
      if (cells) {
        add_coordinate(spanned, std::move(*cells));
      } else {
        spanned.back()->omitted.push_back(last_part(coordinate.name));
      }
    } else if (spanned.empty()) {
      labels.scalars.push_back(vector_of(coordinate, 1));
    } else if (Axis& axis = *spanned[0]; axis.name != last_part(coordinate.name)) {
      Axis vector = vector_of(coordinate, axis.length);
      axis.omitted.insert(axis.omitted.end(), vector.omitted.begin(), vector.omitted.end());
      if (vector.has_labels()) axis.auxiliary.push_back(std::move(vector));
    }
  }

 private:
  [[nodiscard]] Axis undecoded(const Coordinate& coordinate, size_t length) const {
    Axis axis{.length = length, .name = last_part(coordinate.name)};
    if (const std::string units = text_of(coordinate.attributes, "units"); !units.empty())
      axis.attributes["units"] = units;
    if (!source_.options.compares_labels) return axis;
    axis.digest = {Digest::Of::undecoded_labels, coordinate.hash_stored_bytes
                                                     ? coordinate.hash_stored_bytes()
                                                     : hash_of(source_.path + ':' + axis.name)};
    return axis;
  }

  [[nodiscard]] Axis texts_of(const Coordinate& coordinate, size_t length) const {
    Axis axis{length};
    if (coordinate.read_texts && coordinate.dimensions.size() <= 1)
      axis.texts = coordinate.read_texts();
    if (axis.texts.size() != length) return undecoded(coordinate, length);
    if (length > most_names) abridge(axis);
    return axis;
  }

  [[nodiscard]] Axis numbers_of(const Coordinate& coordinate, size_t length) const {
    const Shape& shape = coordinate.numbers.value().shape;
    if (shape.columns() != 1 || shape.rows() < length) return undecoded(coordinate, length);
    const NumberReader reader(coordinate.numbers.value(), source_);
    if (length <= most_coordinates) {
      Axis axis = reader.read({0, length});
      find_periods(coordinate, axis);
      // xarray's mark on durations, and the Python package's on the resolution of dates.
      if (const std::string type = text_of(coordinate.attributes, "dtype");
          type.starts_with("timedelta64") || type.starts_with("datetime64"))
        axis.attributes["dtype"] = type;
      return axis;
    }
    Axis axis = reader.read({0, 1});
    axis.numbers.clear();
    axis.length = length;
    const Split blocks{{0, length}, hashed_at_once};
    for (size_t i = 0; i < blocks.parts(); ++i) extend(axis.digest, reader.read(blocks[i]));
    return axis;
  }

  /// Those of a coordinate of several axes, if every rank can hold them with little of its memory.
  [[nodiscard]] std::optional<Axis> cells_of(const Coordinate& coordinate,
                                             const std::vector<Axis*>& spanned) const {
    constexpr size_t share_of_memory = 8;
    if (!coordinate.numbers ||
        !std::ranges::equal(coordinate.numbers->shape.axes(), spanned, {}, {}, &Axis::length))
      return std::nullopt;
    const size_t count = coordinate.numbers->shape.elements();
    const size_t bytes = count * size_of(coordinate.numbers->stored_dtype);
    if (count == 0 || count > most_coordinates ||
        !labels_fit(share_of_memory * bytes, source_.options))
      return std::nullopt;
    Axis cells = NumberReader(*coordinate.numbers, source_).read({0, count});
    cells.name = last_part(coordinate.name);
    return cells;
  }

  /// Notes the bounds of times, and where the periods start that are stamped at their ends.
  void find_periods(const Coordinate& coordinate, Axis& time) const {
    const std::string name = text_of(coordinate.attributes, "bounds");
    const std::string methods = text_of(attributes_, "cell_methods");
    const auto scale = time_scale(time.attributes);
    if (name.empty() || !scale || methods.find("time: point") != std::string::npos ||
        methods.find(last_part(coordinate.name) + ": point") != std::string::npos) {
      return;
    }
    const auto variable = find_(name);
    if (!variable || !variable->numbers || variable->numbers->shape.elements() != 2 * time.length)
      return;
    Axis bounds = NumberReader(*variable->numbers, source_).read({0, 2 * time.length});
    bounds.attributes.insert(time.attributes.begin(), time.attributes.end());
    const TimeScale own = time_scale(bounds.attributes).value_or(*scale);
    for (size_t i = 0; i < time.length; ++i) {
      const auto one = own.instant_at(bounds.number(2 * i), bounds.dtype);
      const auto other = own.instant_at(bounds.number(2 * i + 1), bounds.dtype);
      for (const auto& end : {one, other})
        time.bounds.push_back(end ? scale->time_at(*end) : std::nan(""));
      if (!one || !other || one == other ||
          std::max(one, other) != scale->instant_at(time.number(i), time.dtype)) {
        continue;
      }
      time.period_starts.resize(time.length, std::nan(""));
      time.period_starts[i] = scale->time_at(std::min(*one, *other));
    }
  }

  /// Gives each axis of a coordinate such as lat(y, x) the sum of its hashes over the others. Those
  /// sums are sliced and reordered with their axis, and take no room to speak of.
  void project(const Coordinate& coordinate, const std::optional<Axis>& held,
               std::vector<Axis*> spanned, Axis& rows) const {
    std::vector<size_t> lengths;
    lengths.reserve(spanned.size());
    for (const Axis* axis : spanned) lengths.push_back(axis->length);
    if (!coordinate.numbers || coordinate.numbers->shape != Shape(lengths) ||
        std::ranges::max(lengths) > most_coordinates) {
      spanned.back()->auxiliary.push_back(undecoded(coordinate, lengths.back()));
      return;
    }
    // A grid that is written again at every time, as WRF's is, counts as it is at the first. One
    // that moves, as the depths of sigma levels do, is marked as one that runs along the rows.
    if (spanned.size() > 2 && spanned[0] == &rows && rows.length > 0) {
      if (changes_along_rows(*coordinate.numbers))
        rows.auxiliary.push_back(
            {.length = rows.length, .name = last_part(coordinate.name), .is_projection = true});
      spanned.erase(spanned.begin());
      lengths.erase(lengths.begin());
    }
    const std::vector<std::vector<std::uint64_t>> sums =
        sum_hashes(*coordinate.numbers, held, lengths);
    // A time of each forecast and step says nothing of the steps.
    const size_t count = counts_from_date(coordinate.numbers->labels.attributes) ? 1 : sums.size();
    for (size_t i = 0; i < count; ++i) {
      spanned[i]->auxiliary.push_back({.length = lengths[i],
                                       .name = last_part(coordinate.name),
                                       .dtype = DType::uint64,
                                       .numbers = {reinterpret_cast<const char*>(sums[i].data()),
                                                   lengths[i] * sizeof(std::uint64_t)},
                                       .is_projection = true});
    }
  }

  /// Judged by the first row and the last.
  [[nodiscard]] bool changes_along_rows(const ArrayFile& variable) const {
    const size_t last = variable.shape.elements() - variable.shape.columns();
    const NumberReader reader(variable, source_);
    const Split blocks{{0, last == 0 ? 0 : variable.shape.columns()}, hashed_at_once};
    for (size_t i = 0; i < blocks.parts(); ++i) {
      if (reader.read(blocks[i]).numbers !=
          reader.read({last + blocks[i].first, blocks[i].count}).numbers)
        return true;
    }
    return false;
  }

  [[nodiscard]] std::vector<std::vector<std::uint64_t>> sum_hashes(
      const ArrayFile& variable, const std::optional<Axis>& held,
      const std::vector<size_t>& lengths) const {
    std::vector<std::vector<std::uint64_t>> sums;
    sums.reserve(lengths.size());
    for (const size_t length : lengths) sums.emplace_back(length);
    const NumberReader reader(variable, source_);
    std::vector<size_t> place(lengths.size());
    const Split blocks{{0, Shape(lengths).elements()}, hashed_at_once};
    for (size_t block = 0; block < blocks.parts(); ++block) {
      const Range cells = blocks[block];
      for (const std::uint64_t hash :
           hashes_of_cells(held ? part_of(*held, cells) : reader.read(cells))) {
        for (size_t axis = 0; axis < place.size(); ++axis) sums[axis][place[axis]] += hash;
        for (size_t axis = place.size(); axis-- > 0; place[axis] = 0) {
          if (++place[axis] < lengths[axis]) break;
        }
      }
    }
    return sums;
  }

  const SourceFile& source_;
  const Attributes& attributes_;
  const FindCoordinate& find_;
};

}  // namespace

void read_coordinates(ArrayFile& array, const SourceFile& source, const Attributes& attributes,
                      const std::vector<Dimension>& dimensions, const FindCoordinate& find) {
  const CoordinateReader reader(source, attributes, find);
  Labels& labels = array.labels;
  for (const Dimension& dimension : dimensions) {
    const size_t length = array.shape.axes().at(labels.axes.size());
    labels.axes.push_back(dimension.coordinate ? reader.vector_of(*dimension.coordinate, length)
                                               : Axis{length, axis_name(dimension.name)});
  }
  if (labels.axes.size() == 2) labels.columns = labels.axes[1].texts;
  std::istringstream names(text_of(attributes, "coordinates"));
  for (std::string name; names >> name;) {
    const auto coordinate = last_part(name) == labels.name ? std::nullopt : find(name);
    if (coordinate) reader.add_auxiliary(*coordinate, dimensions, labels);
  }
}

}  // namespace gpubatch::io
