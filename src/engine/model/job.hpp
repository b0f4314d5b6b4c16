#pragma once

#include <deque>

#include "engine/model/placement.hpp"
#include "engine/model/settings.hpp"
#include "io/input_array.hpp"

namespace gpubatch::engine {

/// The inputs that were given, in the order of their declaration.
using Inputs = std::deque<io::InputArray>;

/// What a rank knows before the first pass. All but its placement is the same on every rank.
struct Job {
  const Settings& settings;
  const Inputs& inputs;
  Backend backend;
  size_t ranks;
  Placement placement;

  [[nodiscard]] const Workload& workload() const { return settings.workload; }
  [[nodiscard]] const Options& options() const { return settings.options; }
  [[nodiscard]] bool is_root() const { return placement.rank == 0; }
  [[nodiscard]] bool is_given(const Workload::Input& input) const {
    return !input.optional || options().has(input.name);
  }
};

}  // namespace gpubatch::engine
