#include "engine/model/tiling.hpp"

#include <algorithm>

#include "engine/model/step_plan.hpp"

namespace gpubatch::engine {
namespace {

// These two are in the units of BoxCost::time.
constexpr double time_of_a_run = 8 * kib;
constexpr double time_of_a_step = 64 * kib;

/// Boxes of one size that cover a larger one, numbered in row order.
struct BoxGrid {
  Box whole;
  Lengths lengths;

  [[nodiscard]] size_t count() const {
    size_t boxes = 1;
    for (size_t axis = 0; axis < whole.size(); ++axis)
      boxes *= ceil_div(whole[axis].count, lengths[axis]);
    return boxes;
  }

  Box operator[](size_t number) const {
    Box box(whole.size());
    for (size_t axis = whole.size(); axis-- > 0;) {
      const Split split{whole[axis], lengths[axis]};
      box[axis] = split[number % split.parts()];
      number /= split.parts();
    }
    return box;
  }
};

double time_to_move(const Slice& slice, DType dtype, double time_per_run) {
  const size_t runs = slice.stride == slice.columns ? 1 : slice.rows;
  return static_cast<double>(slice.size() * size_of(dtype)) +
         static_cast<double>(runs) * time_per_run;
}

/// The most that any box takes along the lines through the middle of the grid. Groups of unequal
/// lengths make some take more than others.
size_t most_bytes_of(const io::Source& source, const Lengths& lengths) {
  constexpr size_t most_samples = 4 * kib;
  const Lengths& shape = source.shape().axes();
  size_t most = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Split split{{0, shape[axis]}, lengths[axis]};
    Box box = middle_box(lengths, shape);
    for (size_t part = 0; part < split.parts(); part += ceil_div(split.parts(), most_samples)) {
      box[axis] = split[part];
      most = std::max(most, cost_of_writing(source, box).bytes);
    }
  }
  return most;
}

double time_per_element(const BoxCost& cost, const Box& box) {
  return (cost.time + cost.decoding + time_of_a_step) / static_cast<double>(size_of_box(box));
}

/// Of the boxes that lead up to a task's, the one for its steps.
Lengths step_among(std::vector<Lengths> boxes, const io::Source& source, const Job& job) {
  const bool on_gpu = job.backend == Backend::gpu;
  // Not the rank's own memory: the steps decide the numbers by which ranks name their sources.
  const size_t memory = job.settings.memory.value_or(SIZE_MAX);
  const auto time_of = [&](const Lengths& lengths) {
    const Box box = middle_box(lengths, source.shape().axes());
    return time_per_element(cost_of_writing(source, box), box);
  };
  // The rest is for other lanes, for decoding and for resident data.
  while (boxes.size() > 1 && most_bytes_of(source, boxes.back()) > memory / 4) boxes.pop_back();
  // A CPU gains by its caches what a smaller box loses here.
  const double tolerated = 1.1 * time_of(boxes.back());
  while (!on_gpu && boxes.size() > 1 && time_of(boxes.end()[-2]) < tolerated) boxes.pop_back();
  return boxes.back();
}

}  // namespace

double time_to_read(const io::Source& source, const Box& box) {
  if (size_of_box(box) == 0) return 0;
  const Slice slice = slice_of_box(box, source.shape().axes());
  const size_t element_bytes = size_of(source.dtype());
  // A reader passes over a short gap.
  const size_t gap = slice.stride == slice.columns ? 0 : slice.stride - slice.columns;
  return time_to_move(slice, source.dtype(),
                      std::min(static_cast<double>(gap * element_bytes), time_of_a_run));
}

BoxCost cost_of_writing(const io::Source& source, const Box& box) {
  using Kind = StepPlan::Part::Kind;
  StepPlan plan;
  plan.send_to_output(plan.add(source, box), 0);
  const Slice written = slice_of_box(box, source.shape().axes());
  BoxCost cost{written.size() * size_of(source.dtype()),
               time_to_move(written, source.dtype(), time_of_a_run)};
  for (const StepPlan::Part& part : plan.parts()) {
    if (!part.output) cost.bytes += part.bytes();
    if (part.kind == Kind::compute)
      cost.bytes += dynamic_cast<const ComputedSource&>(*part.source).scratch_bytes(part.box);
    cost.time += part.kind == Kind::read ? time_to_read(*part.source, part.box)
                                         : static_cast<double>(part.bytes());
    if (part.kind == Kind::read && !part.source->reads_tiles_cheaply() && !part.box.empty()) {
      const size_t rows = part.size() == 0 ? 0 : part.box[0].count;
      cost.decoding += static_cast<double>(rows * part.source->shape().columns() *
                                           size_of(part.source->dtype()));
    }
  }
  return cost;
}

Box middle_box(const Lengths& lengths, const Lengths& shape) {
  Box box;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    box.push_back({shape[axis] / lengths[axis] / 2 * lengths[axis], lengths[axis]});
  return box;
}

std::vector<Lengths> growing_boxes(const Lengths& shape, const Lengths& grain, size_t most_bytes,
                                   const std::function<BoxCost(const Box&)>& cost_of) {
  const auto sliceable = [&](Lengths lengths) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      lengths[axis] = std::min(lengths[axis], shape[axis]);
    return lengths_of(sliceable_box(whole_box(lengths), shape));
  };
  std::vector<Lengths> boxes{sliceable(grain)};
  most_bytes += cost_of(middle_box(boxes[0], shape)).bytes;
  while (true) {
    std::optional<std::pair<double, Lengths>> best;
    for (size_t axis = shape.size(); axis-- > 0;) {
      Lengths lengths = boxes.back();
      if (lengths[axis] == shape[axis]) continue;
      lengths[axis] *= 2;
      lengths = sliceable(lengths);
      const Box box = middle_box(lengths, shape);
      const BoxCost cost = cost_of(box);
      const double time = time_per_element(cost, box);
      if (cost.bytes <= most_bytes && (!best || time < best->first)) best = {time, lengths};
    }
    if (!best) return boxes;
    boxes.push_back(best->second);
  }
}

Pass pass_writing(const io::Source& source, const Lengths& grain, const OutputSpec& output,
                  const Job& job) {
  const Lengths& shape = source.shape().axes();
  const std::vector<Lengths> boxes =
      growing_boxes(shape, grain, 2 * job.settings.chunk_bytes.value_or(32 * mib),
                    [&](const Box& box) { return cost_of_writing(source, box); });
  const BoxGrid tasks{whole_box(shape), boxes.back()};
  const Lengths step = step_among(boxes, source, job);
  const auto task_of = [=](size_t number) {
    const BoxGrid steps{tasks[number], step};
    Task task{{}, {slice_of_box(steps.whole, shape)}};
    for (size_t i = 0; i < steps.count(); ++i) {
      const Slice slice = slice_of_box(steps[i], shape);
      task.steps.push_back({.inputs = {slice}, .outputs = {slice}});
    }
    return task;
  };
  return {.tasks = tasks.count(),
          .task = task_of,
          .sources = {&source},
          .kernel = {},
          .arrays = {output},
          .largest_outputs = {size_of_box(whole_box(step))},
          .keeps_inputs = false,
          .kernel_name = "boxes"};
}

}  // namespace gpubatch::engine
