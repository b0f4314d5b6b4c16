#pragma once

#include <filesystem>
#include <optional>

#include "batch/words.hpp"

namespace gpubatch::batch {

/// A submitted file of steps: its folder, which holds a run for each, and what pipeline.json says.
struct Pipeline {
  /// Nothing if the folder is not a pipeline's.
  static std::optional<Pipeline> load(const std::filesystem::path& folder);
  [[nodiscard]] std::string text() const;

  std::filesystem::path folder;
  std::string name;
  /// Each after those that it waits for.
  Words steps;
};

/// The folders of a pipeline's steps, or else `folder` itself.
Words runs_of(const std::filesystem::path& folder);

}  // namespace gpubatch::batch
