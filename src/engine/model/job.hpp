#pragma once

#include <deque>
#include <map>
#include <string>

#include "engine/model/placement.hpp"
#include "engine/model/settings.hpp"
#include "io/input_array.hpp"

namespace gpubatch::engine {

/// The inputs that were given, in the order of their declaration.
using Inputs = std::deque<io::InputArray>;

/// The host memory that a rank takes for their labels and the descriptions of their files.
size_t described_bytes(const Inputs& inputs);

/// What a rank knows before the first pass. All but its placement is the same on every rank.
struct Job {
  const Settings& settings;
  const Inputs& inputs;
  Backend backend;
  size_t ranks;
  Placement placement;
  // The bytes of host memory that outlive a pass, by what they are for.
  mutable std::map<std::string, size_t> held{{"the inputs' labels", described_bytes(inputs)}};

  /// Counts host memory that grows with the input and outlives a pass, in place of what was counted
  /// for `what` before. Later passes get less. Call it before allocating: it throws InputError if
  /// all that is held does not fit.
  void hold(const std::string& what, size_t bytes) const;
  /// All that is held, less the first io::free_bytes.
  [[nodiscard]] size_t held_bytes() const;
  /// Throws InputError, with the bytes and their largest part, if a rank cannot have so many.
  /// They include held_bytes().
  void require_host_bytes(size_t needed, std::string_view advice = {}) const;
  /// "--memory is 1 GiB", or "only 1 GiB is free for it".
  [[nodiscard]] std::string describe_limit(size_t limit) const;

  [[nodiscard]] bool is_root() const { return placement.rank == 0; }
};

}  // namespace gpubatch::engine
