#pragma once

#include "engine/command/workload.hpp"
#include "engine/model/runner.hpp"

namespace gpubatch::engine {

/// A BodyRequest, held against the job's inputs: what its items are, and what each argument has of
/// one.
struct BodyLayout {
  struct Place {
    size_t slot = 0;   ///< among a step's inputs, or a task's outputs
    size_t width = 0;  ///< values to an item
  };

  /// Throws InputError if the inputs do not go together, or cannot be read as the body asks.
  BodyLayout(const detail::BodyRequest& request, const Job& job, const CommandLine& command);

  bool by_rows = false;
  size_t items = 0;
  std::vector<Place> places;  ///< one for each argument
  std::vector<size_t> sources;
  std::vector<OutputSpec> arrays;
  size_t input_bytes = 0;   ///< of an item, as stored
  size_t output_bytes = 0;  ///< of an item, with its scratch
};

/// Where a declared input is among those given. Nothing if it was left out.
std::optional<size_t> position_of_input(const CommandLine& command, size_t number);
/// Throws InputError if it was left out.
size_t given_input(const CommandLine& command, size_t number);

/// Whether a body gets the stored elements as they are.
bool needs_no_conversion(const detail::Argument& input, DType stored);
/// Refuses to read floats as integers, or integers as a type that may not hold them.
void require_convertible(const detail::Argument& input, const Array& array);
/// Nothing shows how a workload uses an input that it loads, so wherever that is as long as another
/// input, their labels must agree. `loaded` is its position among those given.
void require_labels_agree(size_t loaded, const Job& job);

}  // namespace gpubatch::engine
