#include "cli/workload_launcher.hpp"

#include <array>

#include "batch/process.hpp"
#include "core/environment.hpp"
#include "core/stop_signal.hpp"

namespace gpubatch::cli {

std::span<const WorkloadEntry> workloads() {
  static constexpr std::array entries{
#include "workload_entries.inc"
  };
  return entries;
}

std::filesystem::path own_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

void exec_workload(const std::string& name, std::vector<std::string> arguments) {
  // OpenBLAS starts a thread per core as it loads, and the workloads use none of them.
  set_environment_default("OPENBLAS_NUM_THREADS", "1");

  hold_stop_signal();  // until the workload has loaded and can take it

  const std::string program = "gpubatch-" + name;
  const auto beside = own_path().parent_path() / program;
  arguments.insert(arguments.begin(), std::filesystem::exists(beside) ? beside.string() : program);
  batch::exec_program(std::move(arguments));
}

}  // namespace gpubatch::cli
