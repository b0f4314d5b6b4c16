#include "engine/placement/launch.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "core/cores.hpp"
#include "core/environment.hpp"
#include "core/launcher.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::engine {
namespace {

std::string process_file(int process, std::string_view name) {
  return fmt::format("/proc/{}/{}", process, name);
}

/// Open MPI's launcher or its daemon on this host, perhaps behind wrapper scripts.
std::optional<int> open_mpi_launcher() {
  if (!environment("OMPI_COMM_WORLD_RANK")) return std::nullopt;
  constexpr std::array launchers{"mpirun", "mpiexec", "orterun", "orted", "prte"};
  for (int process = getppid(); process > 0;) {
    std::ifstream status(process_file(process, "status"));
    std::string word;
    std::string name;
    status >> word >> name;
    if (std::any_of(launchers.begin(), launchers.end(),
                    [&](const char* launcher) { return name.starts_with(launcher); })) {
      return process;
    }
    while (status >> word && word != "PPid:") continue;
    if (!(status >> process)) break;
  }
  return std::nullopt;
}

/// Whether a flag or a variable of mpirun is about which cores a rank gets.
bool speaks_of_binding(std::string_view setting) {
  constexpr std::array signs{"-bind-to",  "binding_policy", "rankfile", "-cpu-set",
                             "-cpu-list", "cpu_list",       "pe-list",  ":pe"};
  const std::string lower = to_lower(setting);
  return std::any_of(signs.begin(), signs.end(),
                     [&](const char* sign) { return lower.find(sign) != std::string::npos; });
}

bool binding_was_chosen(int launcher) {
  // Open MPI 4 passes its binding flags on as variables. Version 5 leaves them on its own command
  // line, and keeps its own variables from the ranks.
  if (first_in_environment({"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list",
                            "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_rmaps_base_cpus_per_rank",
                            "OMPI_MCA_orte_rankfile", "OMPI_MCA_rmaps_rank_file_path"}) ||
      speaks_of_binding(environment("OMPI_MCA_rmaps_base_mapping_policy").value_or(""))) {
    return true;
  }
  std::ifstream variables(process_file(launcher, "environ"));
  for (std::string variable; std::getline(variables, variable, '\0');) {
    if (variable.starts_with("PRTE_MCA_") && speaks_of_binding(variable)) return true;
  }
  std::ifstream command_line(process_file(launcher, "cmdline"));
  for (std::string argument; std::getline(command_line, argument, '\0');) {
    if (speaks_of_binding(argument)) return true;
    if (argument == "taskset" || argument == "numactl" || argument == "hwloc-bind") return true;
  }
  return false;
}

}  // namespace

bool undo_default_binding() {
  const auto launcher = open_mpi_launcher();
  if (!launcher || binding_was_chosen(*launcher)) return false;
  bind_to(allowed_cores(*launcher));
  return true;
}

void take_own_mig_slice() {
  const std::string visible = environment("CUDA_VISIBLE_DEVICES").value_or("");
  if (!visible.starts_with("MIG-")) return;
  const auto slices = split(visible, ',');
  set_environment("CUDA_VISIBLE_DEVICES",
                  std::string(slices[local_rank().value_or(0) % slices.size()]).c_str());
}

bool stderr_is_terminal() {
  if (environment("TERM").value_or("dumb") == "dumb") return false;
  if (isatty(STDERR_FILENO) == 1) return true;
  const auto launcher = open_mpi_launcher();
  if (!launcher) return false;
  const auto target_of = [](int process) {
    std::error_code unknown;
    return std::filesystem::read_symlink(process_file(process, "fd/2"), unknown).string();
  };
  return target_of(getpid()).starts_with("pipe:") && target_of(*launcher).starts_with("/dev/pts/");
}

}  // namespace gpubatch::engine
