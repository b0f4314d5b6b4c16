#pragma once

#include <vector>

#include "core/arithmetic.hpp"

namespace gpubatch::engine {

/// Part of an array: `rows` runs of `columns` elements, `stride` elements apart. In a buffer the
/// runs lie back to back.
struct Slice {
  size_t first = 0;
  size_t rows = 0;
  size_t columns = 0;
  size_t stride = 0;

  static constexpr Slice of_elements(Range elements) {
    return {elements.first, elements.count, 1, 1};
  }
  static constexpr Slice of_tile(Range rows, Range columns, size_t width) {
    return {rows.first * width + columns.first, rows.count, columns.count, width};
  }
  static constexpr Slice of_rows(Range rows, size_t width) {
    return of_tile(rows, {0, width}, width);
  }

  [[nodiscard]] GPUBATCH_FN constexpr size_t size() const { return rows * columns; }
  /// The index in the array of the element at `position` in a buffer.
  [[nodiscard]] GPUBATCH_FN constexpr size_t index_of(size_t position) const {
    return first + position / columns * stride + position % columns;
  }
  bool operator==(const Slice&) const = default;
};

/// Part of a slice, by its positions in the slice's buffer.
struct Piece {
  Slice slice;
  Range positions;
};

/// What one call of a kernel sees.
struct Step {
  std::vector<Slice> inputs{};  ///< one for each of the pass's sources
  Range items{};                ///< for a kernel that counts in something other than slices
  /// If set, these parts of the task's outputs are all that the step sees, and are written after
  /// it.
  std::vector<Slice> outputs{};
};

/// The unit of work. Its steps run in order on one lane and build one result, so a task may read
/// more than fits in memory. Buffers are sized by task 0 and its first step; none may be larger.
struct Task {
  std::vector<Step> steps;
  std::vector<Slice> outputs{};  ///< one for each of the pass's arrays

  [[nodiscard]] const std::vector<Slice>& outputs_of(size_t step) const {
    return steps[step].outputs.empty() ? outputs : steps[step].outputs;
  }
  [[nodiscard]] bool writes_after(size_t step) const {
    return !steps[step].outputs.empty() || step + 1 == steps.size();
  }
};

/// A task with one step for each part of `steps`.
template <class MakeStep>
Task task_from(Split steps, const MakeStep& make_step, std::vector<Slice> outputs = {}) {
  Task task{{}, std::move(outputs)};
  for (size_t i = 0; i < steps.parts(); ++i) task.steps.push_back(make_step(steps[i]));
  return task;
}

}  // namespace gpubatch::engine
