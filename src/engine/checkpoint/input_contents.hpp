#pragma once

#include <optional>
#include <string>
#include <vector>
#include "core/json.hpp"

#include "engine/model/job.hpp"
#include "io/fingerprint.hpp"

namespace gpubatch::engine {

/// Tells whether a job's files still hold what they held when its work was saved, whatever their
/// times say. That takes reading them, so it waits until the job saves or resumes.
class InputContents {
 public:
  explicit InputContents(const Job& job) : job_(job) {}

  /// What a checkpoint stores.
  [[nodiscard]] Json to_save();
  /// Why the work that was stored with `saved` cannot go on, if so.
  [[nodiscard]] std::optional<std::string> first_change(const Json& saved);

 private:
  const std::vector<io::Fingerprint>& fingerprints();

  const Job& job_;
  std::vector<io::Fingerprint> fingerprints_;
};

}  // namespace gpubatch::engine
