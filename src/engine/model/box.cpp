#include "engine/model/box.hpp"

#include <algorithm>
#include <span>

namespace gpubatch::engine {
namespace {

/// Widens some axes of a box until their positions are one range in row order, and gives it.
Range make_one_run(std::span<Range> box, std::span<const size_t> shape) {
  Range run{0, 1};
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (run.count > 1) box[axis] = {0, shape[axis]};
    run = {run.first * shape[axis] + box[axis].first, run.count * box[axis].count};
  }
  return run;
}

/// The axes before some split number the runs of a slice, and the others lie within a run.
std::pair<Box, Slice> smallest_slice(const Box& box, const Lengths& shape) {
  std::pair<Box, Slice> best;
  for (size_t split = 0; split <= box.size(); ++split) {
    Box wider = box;
    const Range rows = make_one_run(std::span(wider).first(split), shape);
    const auto within = std::span(shape).subspan(split);
    const Range columns = make_one_run(std::span(wider).subspan(split), within);
    size_t width = 1;
    for (const size_t length : within) width *= length;
    const Slice slice =
        split == 0 ? Slice::of_elements(columns) : Slice::of_tile(rows, columns, width);
    if (split == 0 || slice.size() < best.second.size()) best = {wider, slice};
  }
  return best;
}

}  // namespace

Box whole_box(const Lengths& shape) {
  Box box;
  for (const size_t length : shape) box.push_back({0, length});
  return box;
}

Lengths lengths_of(const Box& box) {
  Lengths lengths;
  for (const Range range : box) lengths.push_back(range.count);
  return lengths;
}

size_t size_of_box(const Box& box) {
  size_t size = 1;
  for (const Range range : box) size *= range.count;
  return size;
}

Box aligned_box(Box box, const Lengths& grain, const Lengths& shape) {
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const size_t first = box[axis].first / grain[axis] * grain[axis];
    box[axis] = {first, std::min(round_up(box[axis].end(), grain[axis]), shape[axis]) - first};
  }
  return box;
}

Box sliceable_box(const Box& box, const Lengths& shape) { return smallest_slice(box, shape).first; }

Slice slice_of_box(const Box& box, const Lengths& shape) {
  return smallest_slice(box, shape).second;
}

}  // namespace gpubatch::engine
