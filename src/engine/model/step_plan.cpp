#include "engine/model/step_plan.hpp"

#include <algorithm>
#include <span>

#include "engine/model/computed_source.hpp"

namespace gpubatch::engine {
namespace {

using PartKind = StepPlan::Part::Kind;

size_t product_of_axes(std::span<const size_t> axes) {
  size_t product = 1;
  for (const size_t length : axes) product *= length;
  return product;
}

/// Appends the smallest ranges along some axes that hold the positions from `first` to `last` in
/// row order. Gives all the positions that those hold.
Range append_cover(Box& box, std::span<const size_t> axes, size_t first, size_t last) {
  Range cover{0, 1};
  size_t pitch = product_of_axes(axes);
  for (const size_t length : axes) {
    pitch /= length;
    box.push_back(cover.count > 1
                      ? Range{0, length}
                      : Range{first / pitch % length, last / pitch - first / pitch + 1});
    cover = {cover.first * length + box.back().first, cover.count * box.back().count};
  }
  return cover;
}

/// The smallest box around a slice, and where the slice lies in its tile.
std::pair<Box, StepPlan::Strided> box_around(Slice slice, const Lengths& shape) {
  if (slice.rows == 1 || slice.stride == slice.columns) slice = {slice.first, 1, slice.size(), 0};
  const size_t last = slice.index_of(slice.size() - 1);
  Box best;
  const size_t start = append_cover(best, shape, slice.first, last).first;
  StepPlan::Strided place{slice.first - start, {slice.rows, slice.columns}, {slice.stride, 1}};
  for (size_t split = 1; split < shape.size(); ++split) {
    const auto inner = std::span(shape).subspan(split);
    const size_t width = product_of_axes(inner);
    if (slice.stride % width != 0 || slice.first % width + slice.columns > width) continue;
    Box box;
    const Range rows =
        append_cover(box, std::span(shape).first(split), slice.first / width, last / width);
    const Range columns = append_cover(box, inner, slice.first % width, last % width);
    if (size_of_box(box) >= size_of_box(best)) continue;
    best = box;
    place.offset =
        (slice.first / width - rows.first) * columns.count + slice.first % width - columns.first;
    place.strides[0] = slice.stride / width * columns.count;
  }
  return {best, place};
}

bool lies_within(const Box& part, const Box& whole) {
  return std::ranges::equal(part, whole, [](Range inner, Range outer) {
    return inner.first >= outer.first && inner.end() <= outer.end();
  });
}

}  // namespace

size_t StepPlan::add_once(Part part) {
  const auto found = std::ranges::find_if(parts_, [&](const Part& known) {
    return known.kind == part.kind && known.source == part.source && known.box == part.box &&
           known.slice == part.slice;
  });
  if (found != parts_.end()) return static_cast<size_t>(found - parts_.begin());
  parts_.push_back(std::move(part));
  return parts_.size() - 1;
}

size_t StepPlan::add(const io::Source& source, const Slice& slice) {
  if (slice.size() == 0 || dynamic_cast<const ComputedSource*>(&source) == nullptr)
    return add_once({PartKind::read, &source, {}, slice});
  const auto [box, place] = box_around(slice, source.shape().axes());
  const size_t around = add(source, box);
  if (size_of_box(box) == slice.size()) return around;
  return add_once({PartKind::crop, &source, {}, slice, {around}, place});
}

size_t StepPlan::add(const io::Source& source, const Box& box) {
  if (size_of_box(box) == 0) return add_once({PartKind::read, &source, box});
  const size_t around = add_around(source, box);
  const Box& wider = parts_[around].box;
  if (wider == box) return around;
  Strided place{0, lengths_of(box), Lengths(box.size())};
  for (size_t axis = box.size(), stride = 1; axis-- > 0; stride *= wider[axis].count) {
    place.strides[axis] = stride;
    place.offset += (box[axis].first - wider[axis].first) * stride;
  }
  return add_once({PartKind::crop, &source, box, {}, {around}, place});
}

size_t StepPlan::add_around(const io::Source& source, const Box& box) {
  const Lengths& shape = source.shape().axes();
  const auto* computed = dynamic_cast<const ComputedSource*>(&source);
  if (computed == nullptr) {
    return add_once({PartKind::read, &source, sliceable_box(box, shape), slice_of_box(box, shape)});
  }
  const auto found = std::ranges::find_if(parts_, [&](const Part& known) {
    return known.kind == PartKind::compute && known.source == &source &&
           lies_within(box, known.box);
  });
  if (found != parts_.end()) return static_cast<size_t>(found - parts_.begin());
  // An array with no axes has an empty box, so its slice gives its size.
  Part part{PartKind::compute, &source, aligned_box(box, computed->grain(), shape),
            Slice::of_elements({0, 1})};
  for (size_t i = 0; i < computed->arguments().size(); ++i)
    part.from.push_back(add(*computed->arguments()[i], computed->needs(i, part.box)));
  return add_once(std::move(part));
}

void StepPlan::send_to_output(size_t part, size_t output) {
  const Part& made = parts_[part];
  if (made.kind == PartKind::read || made.output) {
    const size_t size = made.size();
    Part copy{PartKind::crop, made.source, made.box, made.slice, {part}, {0, {size}, {1}}};
    part = parts_.size();
    parts_.push_back(std::move(copy));
  }
  parts_[part].output = output;
}

}  // namespace gpubatch::engine
