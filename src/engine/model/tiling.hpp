#pragma once

#include "engine/model/computed_source.hpp"
#include "engine/model/job.hpp"

// Cutting an array into boxes that are quick to make and to write.
namespace gpubatch::engine {

/// What making one box takes.
struct BoxCost {
  size_t bytes = 0;     ///< Of memory.
  double time = 0;      ///< As the bytes that could be copied meanwhile.
  double decoding = 0;  ///< More time, for the whole rows of inputs that have to be decoded.
};

/// As if the source were stored.
double time_to_read(const io::Source& source, const Box& box);
BoxCost cost_of_writing(const io::Source& source, const Box& box);

/// A box of these lengths in the middle of the grid that they make, where no edge cuts a halo off.
Box middle_box(const Lengths& lengths, const Lengths& shape);

/// Lengths of boxes that are slices: the smallest of this grain, and then ever larger ones until
/// they would take over `most_bytes` more. Each time the axis is doubled that saves the most time.
std::vector<Lengths> growing_boxes(const Lengths& shape, const Lengths& grain, size_t most_bytes,
                                   const std::function<BoxCost(const Box&)>& cost_of);

/// The pass that writes a source, with bounds at multiples of `grain`. Its tasks depend on the
/// shapes alone and its steps on the memory, so it resumes under any budget.
Pass pass_writing(const io::Source& source, const Lengths& grain, const OutputSpec& output,
                  const Job& job);

}  // namespace gpubatch::engine
