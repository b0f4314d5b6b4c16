#pragma once

#include <optional>

#include "engine/plan/blueprint.hpp"

namespace gpubatch::engine {

/// --verify and --expect.
class Checks {
 public:
  /// Reads the header of the expected array now, so that a bad one stops the job before the work.
  Checks(const Blueprint& blueprint, const Options& options, const Settings& settings);

  [[nodiscard]] bool any() const { return verify_ || expected_; }

  /// Notes each verdict under `checks` in the record, and returns the first complaint.
  std::optional<std::string> run(const Results& results, Json& record) const;

 private:
  const Workload& workload_;
  double rtol_;
  bool verify_;
  std::optional<io::ArrayFile> expected_;
};

}  // namespace gpubatch::engine
