#pragma once

#include <cstdint>

#include "neighbours/space.hpp"

namespace gpubatch::neighbours {

/// Finds each row's nearest centre, by the distances and ties of a search. Its pointers are to the
/// kernel's own side, host or GPU.
class Labeller {
 public:
  virtual ~Labeller() = default;

  /// Of the step's first input, which it also checks. They last until the next call.
  virtual const std::uint32_t* label(const engine::Work& work) = 0;
  /// Once it has labelled.
  [[nodiscard]] virtual const double* centres() const = 0;
};

struct Labelling {
  Space space;
  /// They outlast the pass. They are null in a pass that is only planned.
  const double* centres;
  size_t centre_count;
  DType dtype;  ///< of the rows
  size_t step_rows;

  [[nodiscard]] size_t k() const { return centre_count; }
  [[nodiscard]] size_t centre_values() const { return centre_count * space.columns; }
  [[nodiscard]] engine::Operand centres_at(const double* values) const {
    return {engine::Slice::of_rows({0, k()}, space.columns),
            {DType::float64, reinterpret_cast<const std::byte*>(values)}};
  }
};

/// For one pass.
using LabellerMaker = std::function<std::unique_ptr<Labeller>(const engine::KernelSetup&)>;

LabellerMaker cpu_labellers(const Labelling& labelling);
LabellerMaker gpu_labellers(const Labelling& labelling);

}  // namespace gpubatch::neighbours
