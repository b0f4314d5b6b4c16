#include "batch/run/chain.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "batch/run/run.hpp"
#include "core/atomic_file.hpp"
#include "core/error.hpp"

namespace gpubatch::batch {

Chain Chain::load(const std::filesystem::path& folder) {
  const auto path = folder / chain_file;
  if (!stamp_of(path)) return {};
  try {
    const Json json = read_run_json(path);
    return {json.at("restarts"), json.at("job_id"), json.at("abandoned"),
            json.value("retries", size_t{0})};
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{} is damaged: {}", path.string(), error.what()));
  }
}

void Chain::save(const std::filesystem::path& folder) const {
  write_file_atomically(folder / chain_file, to_text({{"format", run_format},
                                                      {"restarts", restarts},
                                                      {"retries", retries},
                                                      {"job_id", job_id},
                                                      {"abandoned", abandoned}}));
}

}  // namespace gpubatch::batch
