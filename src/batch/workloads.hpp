#pragma once

#include <filesystem>
#include <map>

#include "batch/process.hpp"
#include "core/options.hpp"

// The front end knows no workload. It finds programs by their names, and they describe themselves.
namespace gpubatch::batch {

/// Where this program is.
std::filesystem::path own_path();

/// gpubatch-NAME: the one beside this program, or else on PATH. Empty if there is none.
std::filesystem::path find_workload(const std::string& name);
/// The names of all workloads that can be found, in order.
Words workload_names();

/// What a program says to --describe.
struct Description {
  std::filesystem::path program;
  std::string name;
  std::string purpose;
  std::map<std::string, Option::Names> options;
  /// The options that name several outputs, as NAME=FILE,...
  Words output_lists{};
  bool names_inputs = false;  ///< True if its inputs are given as NAME=FILE.

  /// What that option's value names; nothing if there is no such option.
  [[nodiscard]] Option::Names names(const std::string& option) const;
  /// What runs it after `gpubatch`. A job may have another PATH, so that is its name only if it
  /// came with this program.
  [[nodiscard]] std::string command() const;
};

/// Asks each program once. Throws InputError if it is no workload.
const Description& describe(const std::filesystem::path& program);

/// Runs a workload's program so that it takes itself for no rank, even inside a job.
Finished run_alone(const Words& command, const std::filesystem::path& folder = {});

}  // namespace gpubatch::batch
