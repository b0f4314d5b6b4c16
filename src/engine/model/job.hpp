#pragma once

#include <deque>

#include "engine/model/seat.hpp"
#include "engine/model/settings.hpp"
#include "io/input_array.hpp"

namespace gpubatch::engine {

/// The inputs that were given, in the order of their declaration.
using Inputs = std::deque<io::InputArray>;

/// What a rank knows before the first pass. All but its seat is the same on every rank.
struct Job {
  const Settings& settings;
  const Inputs& inputs;
  Backend backend;
  size_t ranks;
  Seat seat;

  [[nodiscard]] const Workload& workload() const { return settings.workload; }
  [[nodiscard]] const Options& options() const { return settings.options; }
  [[nodiscard]] bool is_root() const { return seat.rank == 0; }
  [[nodiscard]] bool is_given(const Workload::Input& input) const {
    return !input.optional || options().has(input.name);
  }
};

}  // namespace gpubatch::engine
