#pragma once

#include "engine/settings.hpp"

namespace gpubatch::engine {

/// A checked command line.
struct Request {
  const Definition& definition;
  const Options& options;
  Settings settings;

  /// "gpubatch cov", as messages begin.
  [[nodiscard]] std::string program() const { return "gpubatch " + definition.name; }
};

}  // namespace gpubatch::engine
