#pragma once

#include "core/json.hpp"
#include "engine/model/runner.hpp"
#include "formula/language/syntax.hpp"

namespace gpubatch::formula {

/// A result of up to so many numbers is in the record too.
inline constexpr size_t most_recorded_values = 1000;

/// What is wanted of a formula.
struct ResultRequest {
  std::uint64_t seed = 0;
  bool may_discard = false;  ///< A large result is worked out though no file keeps it.
  Json* plan = nullptr;      ///< A dry run leaves the shapes, types and passes there.
  /// Assigned names, each with the option that names its file.
  std::vector<std::pair<std::string, std::string>> saves{};
};

/// Works a formula out on a job's inputs, writes what is to be written, and gives the keys of the
/// record's result. Collective.
Json evaluate(const Formula& formula, const ResultRequest& request, engine::Runner& runner);

}  // namespace gpubatch::formula
