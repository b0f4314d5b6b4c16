#include "io/formats/coordinates.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/hash.hpp"
#include "io/calendar.hpp"
#include "io/digest.hpp"
#include "io/read/chunk_cache.hpp"

namespace gpubatch::io {
namespace {

/// A name that a library made up counts as none.
std::string axis_name(const std::string& name) {
  const std::string plain = last_part(name);
  const std::string stem = plain.substr(0, plain.find_last_not_of("0123456789") + 1);
  return stem == "dim_" || stem == "phony_dim_" ? "" : plain;
}

/// Reads a variable's numbers in blocks. Marks of missing values stay as they are.
class NumberReader {
 public:
  NumberReader(ArrayFile variable, const Source& source) : variable_(std::move(variable)) {
    const Packing stored = std::exchange(variable_.packing, {});
    variable_.packing = {
        .scale = stored.scale, .offset = stored.offset, .scaled_type = stored.scaled_type};
    variable_.dtype = stored.scales() ? stored.scaled_type : variable_.stored_dtype;
    reader_ = open_array(variable_, cache_, source.file);
  }

  [[nodiscard]] Axis read(Range elements) const {
    Axis part{.length = elements.count,
              .dtype = variable_.dtype,
              .numbers = std::string(elements.count * size_of(variable_.dtype), '\0'),
              .attributes = variable_.labels.attributes};
    reader_->read(elements, reinterpret_cast<std::byte*>(part.numbers.data()));
    return part;
  }

 private:
  ArrayFile variable_;
  ChunkCache cache_;
  std::unique_ptr<Reader> reader_;
};

constexpr size_t block_elements = 256 * kib;

class CoordinateReader {
 public:
  CoordinateReader(const Source& source, const Attributes& attributes, const FindCoordinate& find)
      : source_(source), attributes_(attributes), find_(find) {}

  /// A coordinate that runs along one axis, or none.
  [[nodiscard]] Axis vector_of(const Coordinate& coordinate, size_t length) const {
    Axis axis{length};
    const size_t most = coordinate.numbers ? most_coordinates : most_names;
    if (length > 0 && (length <= most || source_.options.compares_labels)) {
      axis = coordinate.numbers ? numbers_of(coordinate, length) : texts_of(coordinate, length);
    }
    axis.name = axis_name(coordinate.name);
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
      if (source_.options.compares_labels) project(coordinate, spanned, labels.axes[0]);
    } else if (spanned.empty() || spanned[0]->name != last_part(coordinate.name)) {
      Axis vector = vector_of(coordinate, spanned.empty() ? 1 : spanned[0]->length);
      if (vector.has_labels())
        (spanned.empty() ? labels.scalars : spanned[0]->auxiliary).push_back(std::move(vector));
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
      return axis;
    }
    Axis axis = reader.read({0, 1});
    axis.numbers.clear();
    axis.length = length;
    const Split blocks{{0, length}, block_elements};
    for (size_t i = 0; i < blocks.parts(); ++i) extend(axis.digest, reader.read(blocks[i]));
    return axis;
  }

  /// Notes where the periods start whose times are stamped at the ends of their bounds.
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
  void project(const Coordinate& coordinate, std::vector<Axis*> spanned, const Axis& rows) const {
    std::vector<size_t> lengths;
    lengths.reserve(spanned.size());
    for (const Axis* axis : spanned) lengths.push_back(axis->length);
    if (!coordinate.numbers || coordinate.numbers->shape != Shape(lengths) ||
        std::ranges::max(lengths) > most_coordinates) {
      spanned.back()->auxiliary.push_back(undecoded(coordinate, lengths.back()));
      return;
    }
    // A grid that is written again at every time, as WRF's is, counts as it is at the first.
    if (spanned.size() > 2 && spanned[0] == &rows && rows.length > 0) {
      spanned.erase(spanned.begin());
      lengths.erase(lengths.begin());
    }
    const std::vector<std::vector<std::uint64_t>> sums = sum_hashes(*coordinate.numbers, lengths);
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

  [[nodiscard]] std::vector<std::vector<std::uint64_t>> sum_hashes(
      const ArrayFile& variable, const std::vector<size_t>& lengths) const {
    std::vector<std::vector<std::uint64_t>> sums;
    sums.reserve(lengths.size());
    for (const size_t length : lengths) sums.emplace_back(length);
    const NumberReader reader(variable, source_);
    std::vector<size_t> place(lengths.size());
    const Split blocks{{0, Shape(lengths).elements()}, block_elements};
    for (size_t block = 0; block < blocks.parts(); ++block) {
      Axis values = reader.read(blocks[block]);
      // One grid is often saved in both precisions.
      if (values.dtype == DType::float64 && !counts_from_date(values.attributes)) {
        std::vector<float> singles(values.length);
        for (size_t i = 0; i < singles.size(); ++i)
          singles[i] = static_cast<float>(values.number(i));
        values.dtype = DType::float32;
        values.numbers.assign(reinterpret_cast<const char*>(singles.data()),
                              singles.size() * sizeof(float));
      }
      for (const std::uint64_t hash : hashes_of(values)) {
        for (size_t axis = 0; axis < place.size(); ++axis) sums[axis][place[axis]] += hash;
        for (size_t axis = place.size(); axis-- > 0; place[axis] = 0) {
          if (++place[axis] < lengths[axis]) break;
        }
      }
    }
    return sums;
  }

  const Source& source_;
  const Attributes& attributes_;
  const FindCoordinate& find_;
};

}  // namespace

void read_coordinates(ArrayFile& array, const Source& source, const Attributes& attributes,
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
