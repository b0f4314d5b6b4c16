#pragma once

#include <vector>

#include "core/dtype.hpp"
#include "engine/model/task.hpp"

namespace gpubatch::engine {

using Lengths = std::vector<size_t>;
/// Part of an array: a range along each of its axes.
using Box = std::vector<Range>;

Box whole_box(const Lengths& shape);
Lengths lengths_of(const Box& box);
size_t size_of_box(const Box& box);

/// The smallest box around `box` whose bounds are multiples of `grain`, or the ends of the array.
Box aligned_box(Box box, const Lengths& grain, const Lengths& shape);
/// The smallest box around `box` that is a Slice: runs of one length, evenly spaced.
Box sliceable_box(const Box& box, const Lengths& shape);
/// The slice of sliceable_box().
Slice slice_of_box(const Box& box, const Lengths& shape);

/// The elements of a box, back to back in row order, in a kernel's memory.
struct BoxTile {
  Box box;
  DType dtype;
  std::byte* data;

  template <class Stored>
  [[nodiscard]] Stored* as() const {
    return reinterpret_cast<Stored*>(data);
  }
  [[nodiscard]] Elements elements() const { return {dtype, data}; }
  [[nodiscard]] size_t size() const { return size_of_box(box); }
};

}  // namespace gpubatch::engine
