#include "batch/run/launcher.hpp"

#include <unistd.h>

#include <fstream>
#include <set>

#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

struct Variable {
  std::string name;
  /// Set or changed by the job's shell since it started.
  bool is_exported_by_job;
};

/// All but those that describe this node.
std::vector<Variable> variables_to_pass(const std::string& shell_pid) {
  std::ifstream file("/proc/" + shell_pid + "/environ");
  if (!file) throw Error("cannot read the variables that the job started with: " + errno_text());
  std::set<std::string> inherited;
  for (std::string variable; std::getline(file, variable, '\0');) inherited.insert(variable);
  const Words own_to_a_node{
      "CUDA_VISIBLE_DEVICES", "HOST", "HOSTNAME", "OLDPWD", "PWD", "SHLVL", "_"};
  std::vector<Variable> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string name = before(*variable, "=");
    if (is_word(name, "_") && !is_among(name, own_to_a_node))
      variables.push_back({name, !inherited.contains(*variable)});
  }
  return variables;
}

}  // namespace

std::optional<size_t> launcher_rank() {
  // Slurm's comes last: under mpirun it is the same for every rank of a node.
  const auto text = first_in_environment(
      {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"});
  return text ? std::optional(parse_count(*text)) : std::nullopt;
}

bool ties_to_launcher(const std::string& name) {
  const auto starts_with_any = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
  };
  if (starts_with_any({"OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_MCA_pmix", "OMPI_MCA_plm",
                       "OMPI_MCA_initial_wdir"})) {
    return true;
  }
  // The rest of these are the user's settings.
  if (starts_with_any({"OMPI_MCA_", "OMPI_ALLOW_"})) return false;
  return starts_with_any({"OMPI_", "PMIX_", "PMI_", "PALS_", "MPI_LOCAL", "SLURM_STEP", "SLURM_PMI",
                          "SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS", "SLURM_NTASKS",
                          "SLURM_NPROCS"});
}

Words with_exports_of(const std::string& pid, Words mpirun) {
  Words options;
  for (const Variable& variable : variables_to_pass(pid)) {
    if (variable.is_exported_by_job) append(options, {"-x", variable.name});
  }
  mpirun.insert(mpirun.begin() + 1, options.begin(), options.end());
  return mpirun;
}

Words with_environment_of(const std::string& pid, Words mpirun) {
  Words names;
  for (const Variable& variable : variables_to_pass(pid)) {
    // The scheduler's folder may exist on this node alone.
    if (variable.is_exported_by_job || variable.name != "TMPDIR") names.push_back(variable.name);
  }
  mpirun.insert(mpirun.begin() + 1, {"-genvlist", join(names, ",")});
  return mpirun;
}

}  // namespace gpubatch::batch
