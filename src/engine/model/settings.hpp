#pragma once

#include <cmath>
#include <filesystem>
#include <optional>
#include <vector>

#include "engine/model/kernel.hpp"
#include "engine/model/workload.hpp"
#include "io/output/output_array.hpp"

namespace gpubatch::engine {

enum class Distribution { read, scatter };

inline const char* name_of(Distribution distribution) {
  return distribution == Distribution::read ? "read" : "scatter";
}

/// A checked command line: a workload's options, and those of every workload as values. An empty
/// value leaves the choice to the engine.
struct Settings {
  Settings(const Workload& declared, const Options& given);

  const Workload& workload;
  const Options& options;
  std::optional<Backend> backend;
  std::optional<Distribution> distribution;
  std::optional<size_t> threads;
  std::optional<size_t> streams;
  std::optional<size_t> memory;
  std::optional<size_t> chunk_bytes;
  std::optional<size_t> block_size;
  std::optional<size_t> expected_ranks;
  std::optional<double> rtol;
  std::optional<DType> output_dtype;
  double round_seconds = 5;
  std::filesystem::path checkpoint;
  double save_seconds = 600;
  double time_limit = HUGE_VAL;
  bool distinct_gpus = false;
  bool quiet = false;
  bool verify = false;

  /// Whether the output of that option goes to a file, or to a check.
  [[nodiscard]] bool wants(const std::string& output) const;
  [[nodiscard]] io::Destination destination_of(const std::string& output,
                                               std::filesystem::path kept = {}) const;

  [[nodiscard]] unsigned threads_per_block() const {
    return static_cast<unsigned>(block_size.value_or(gpu::Launcher{}.block_size));
  }
};

/// The workload's own options, and the common ones.
std::vector<OptionGroup> option_groups(const Workload& workload);

}  // namespace gpubatch::engine
