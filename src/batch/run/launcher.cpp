#include "batch/run/launcher.hpp"

#include <unistd.h>

#include <fstream>
#include <set>

#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {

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
  std::ifstream file("/proc/" + pid + "/environ");
  if (!file) throw Error("cannot read the variables that the job started with: " + errno_text());
  std::set<std::string> inherited;
  for (std::string variable; std::getline(file, variable, '\0');) inherited.insert(variable);
  const Words own_to_a_node{
      "CUDA_VISIBLE_DEVICES", "HOST", "HOSTNAME", "OLDPWD", "PWD", "SHLVL", "_"};
  Words options;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string name = before(*variable, "=");
    if (inherited.contains(*variable) || !is_word(name, "_") || is_among(name, own_to_a_node))
      continue;
    append(options, {"-x", name});
  }
  mpirun.insert(mpirun.begin() + 1, options.begin(), options.end());
  return mpirun;
}

}  // namespace gpubatch::batch
