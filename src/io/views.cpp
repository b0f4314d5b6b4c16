#include "io/views.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {
namespace {

Shape shape_of_concatenation(const std::vector<std::shared_ptr<const Source>>& parts, size_t axis) {
  std::vector<size_t> lengths = parts.at(0)->shape().axes();
  size_t total = 0;
  for (const auto& part : parts) {
    total += lengths.at(axis) = part->shape().axes().at(axis);
    ensure(part->shape().axes() == lengths && part->dtype() == parts[0]->dtype(),
           "the parts of a concatenation differ in type, or along another axis");
  }
  lengths[axis] = total;
  return Shape(std::move(lengths));
}

}  // namespace

Concatenation::Concatenation(std::vector<std::shared_ptr<const Source>> parts, size_t axis,
                             Labels labels)
    : DerivedSource(parts.at(0)->dtype(), shape_of_concatenation(parts, axis), std::move(labels),
                    "a concatenation"),
      parts_(std::move(parts)),
      axis_(axis) {
  for (const auto& part : parts_) {
    const std::vector<size_t>& lengths = part->shape().axes();
    size_t turn = 1;
    for (size_t i = axis; i < lengths.size(); ++i) turn *= lengths[i];
    starts_.push_back(starts_.back() + turn);
  }
}

size_t Concatenation::part_at(size_t offset) const {
  return static_cast<size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin()) - 1;
}

size_t Concatenation::elements_before(size_t part, size_t element) const {
  const size_t period = starts_.back();
  return element / period * (starts_[part + 1] - starts_[part]) +
         std::clamp(element % period, starts_[part], starts_[part + 1]) - starts_[part];
}

void Concatenation::read(Range elements, std::byte* to) const {
  for_each_tile(elements, shape().columns(), [&](Range rows, Range columns, size_t before) {
    read_tile(rows, columns, to + before * size_of(dtype()));
  });
}

void Concatenation::read_tile(Range rows, Range columns, std::byte* to) const {
  ensure(rows.end() <= shape().rows() && columns.end() <= shape().columns(),
         "a tile is outside its concatenation");
  if (rows.count == 0 || columns.count == 0) return;
  const size_t size = size_of(dtype());
  const size_t pitch = columns.count * size;
  const size_t width = shape().columns();
  for (size_t row = rows.first; axis_ == 0 && row < rows.end();) {
    const size_t part = part_at(row * width);
    const size_t count = std::min(rows.end(), starts_[part + 1] / width) - row;
    parts_[part]->read_tile({row - starts_[part] / width, count}, columns,
                            to + (row - rows.first) * pitch);
    row += count;
  }
  std::vector<std::byte> block;
  for (size_t part = 0; axis_ > 0 && part < parts_.size(); ++part) {
    // However many turns it has in the tile, they are one range of its own columns.
    const size_t first = elements_before(part, columns.first);
    const Range own{first, elements_before(part, columns.end()) - first};
    if (own.count == columns.count) return parts_[part]->read_tile(rows, own, to);
    if (own.count == 0) continue;
    const size_t turn = starts_[part + 1] - starts_[part];
    const Split bands{rows, ceil_div(256 * kib, own.count * size)};
    block.resize(bands[0].count * own.count * size);
    for (size_t i = 0; i < bands.parts(); ++i) {
      parts_[part]->read_tile(bands[i], own, block.data());
      std::byte* band = to + (bands[i].first - rows.first) * pitch;
      for_each_tile(own, turn, [&](Range turns, Range within, size_t before) {
        for (size_t t = 0; t < turns.count; ++t) {
          const size_t column = (turns.first + t) * starts_.back() + starts_[part] + within.first;
          copy_runs(&block[(before + t * turn) * size], own.count * size,
                    band + (column - columns.first) * size, pitch, bands[i].count,
                    within.count * size);
        }
      });
    }
  }
}

bool Concatenation::reads_tiles_cheaply() const {
  return std::ranges::all_of(parts_, [](const auto& part) { return part->reads_tiles_cheaply(); });
}

std::string Concatenation::locate(size_t element) const {
  const size_t part = part_at(element % starts_.back());
  return parts_[part]->locate(elements_before(part, element));
}

std::string Concatenation::locate_row(size_t row) const {
  if (axis_ > 0) return Source::locate_row(row);
  const size_t width = shape().columns();
  const size_t part = part_at(row * width);
  return parts_[part]->locate_row(row - starts_[part] / width);
}

std::vector<const InputArray*> Concatenation::files() const {
  std::vector<const InputArray*> all;
  for (const auto& part : parts_) {
    for (const InputArray* input : part->files()) {
      if (std::ranges::count(all, input) == 0) all.push_back(input);
    }
  }
  return all;
}

Reshaped::Reshaped(std::shared_ptr<const Source> whole, Shape shape, Labels labels)
    : DerivedSource(whole->dtype(), std::move(shape), std::move(labels), whole->name()),
      whole_(std::move(whole)) {
  ensure(bytes() == whole_->bytes(), "a reshaped source has another number of elements");
}

void Reshaped::read_tile(Range rows, Range columns, std::byte* to) const {
  if (shape().columns() == whole_->shape().columns()) return whole_->read_tile(rows, columns, to);
  Source::read_tile(rows, columns, to);
}

}  // namespace gpubatch::io
