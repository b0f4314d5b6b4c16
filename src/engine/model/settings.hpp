#pragma once

#include <cmath>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/model/kernel.hpp"
#include "io/output/output_array.hpp"

namespace gpubatch::engine {

enum class Distribution { read, scatter };

inline const char* name_of(Distribution distribution) {
  return distribution == Distribution::read ? "read" : "scatter";
}

/// How a job is to run. An empty value leaves the choice to the engine.
struct Settings {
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
  io::Chunking chunking;
  std::string history;  ///< The line that NetCDF and Zarr outputs get.
  double round_seconds = 5;
  std::filesystem::path spill_folder;
  std::filesystem::path checkpoint;
  double save_seconds = 600;
  double time_limit = HUGE_VAL;
  bool distinct_gpus = false;
  bool quiet = false;
  bool verify = false;
  bool is_dry_run = false;
  bool ignores_labels = false;
  bool trusts_inputs = false;
  bool reads_once = false;  ///< so no input stays resident
  bool uses_blas = false;   ///< so cuBLAS is loaded while the GPU starts
  /// The path of each output that goes to a file, by its name.
  std::map<std::string, std::filesystem::path> output_files;
  std::string main_output;
  bool finds_scalars = false;  ///< The workload gives its results their scalar coordinates.
  std::optional<std::string> expected;  ///< the array that the main output is compared with

  /// The name of a further array in the file of an output. They count from 1.
  static std::string part_of(const std::string& option, size_t number) {
    return option + '+' + std::to_string(number);
  }
  /// The option that names the file of an output, or of such a part.
  static std::string option_of(const std::string& output) {
    return output.substr(0, output.find('+'));
  }

  [[nodiscard]] bool has_file(const std::string& output) const {
    return output_files.contains(option_of(output));
  }
  /// Whether the output of that option goes to a file, a check or a later pass.
  [[nodiscard]] bool wants(const std::string& output) const;
  [[nodiscard]] io::Destination destination_of(const std::string& output,
                                               std::filesystem::path kept = {}) const;

  [[nodiscard]] unsigned threads_per_block() const {
    return static_cast<unsigned>(block_size.value_or(gpu::Launcher{}.block_size));
  }
};

}  // namespace gpubatch::engine
