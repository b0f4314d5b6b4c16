#pragma once

#include "engine/model/runner.hpp"
#include "formula/language/syntax.hpp"

namespace gpubatch::formula {

/// What is wanted of a formula.
struct Request {
  std::uint64_t seed = 0;
  bool writes_results = true;  ///< to --output
  /// Assigned names, each with the option that names its file.
  std::vector<std::pair<std::string, std::string>> saves{};
  size_t most_values = engine::most_values_without_file;  ///< in a result that the record holds
};

/// Works a formula out on a job's inputs, writes what is to be written, and gives the keys of the
/// record's result. Collective.
Json evaluate(const Formula& formula, const Request& request, engine::Runner& runner);

}  // namespace gpubatch::formula
