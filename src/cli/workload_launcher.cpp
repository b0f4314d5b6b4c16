#include "cli/workload_launcher.hpp"

#include "core/environment.hpp"
#include "core/stop_signal.hpp"

namespace gpubatch::cli {

std::filesystem::path shipped(const std::string& path) {
  return own_path().parent_path().parent_path() / "share/gpubatch" / path;
}

void exec_workload(const std::filesystem::path& program, batch::Words arguments) {
  // OpenBLAS starts a thread per core as it loads, and the workloads use none of them.
  set_environment_default("OPENBLAS_NUM_THREADS", "1");

  hold_stop_signal();  // until the workload has loaded and can take it

  arguments.insert(arguments.begin(), program);
  batch::exec_program(std::move(arguments));
}

}  // namespace gpubatch::cli
