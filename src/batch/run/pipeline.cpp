#include "batch/run/pipeline.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "batch/run/run.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {

std::optional<Pipeline> Pipeline::load(const std::filesystem::path& folder) {
  const auto path = folder / pipeline_file;
  // A run's program may write a file of that name.
  if (stamp_of(folder / run_file) || !stamp_of(path)) return std::nullopt;
  try {
    const Json json = read_run_json(path);
    Pipeline pipeline{folder, json.at("name"), json.at("steps")};
    if (pipeline.steps.empty()) throw InputError(path.string() + " is damaged: it has no steps");
    return pipeline;
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{} is damaged: {}", path.string(), error.what()));
  }
}

std::string Pipeline::text() const {
  return to_text({{"format", run_format}, {"name", name}, {"steps", steps}});
}

Words runs_of(const std::filesystem::path& folder) {
  const auto pipeline = Pipeline::load(folder);
  if (!pipeline) return {folder};
  Words runs;
  for (const std::string& step : pipeline->steps) runs.push_back(folder / step);
  return runs;
}

}  // namespace gpubatch::batch
