#include "batch/node/launcher.hpp"

#include <unistd.h>

#include "core/environment.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

Words variables_to_pass() {
  Words own_to_a_node{"CUDA_VISIBLE_DEVICES",
                      "HOST",
                      "HOSTNAME",
                      "OLDPWD",
                      "PBS_MOMPORT",
                      "PBS_NODENUM",
                      "PBS_TASKNUM",
                      "PBS_VNODENUM",
                      "PWD",
                      "SHLVL",
                      "_"};
  // The scheduler's folder may exist on this node alone, unlike one that `setup` has chosen.
  if (environment("TMPDIR") == environment("GPUBATCH_NODE_TMPDIR"))
    own_to_a_node.emplace_back("TMPDIR");
  Words names;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string name = before(*variable, "=");
    if (is_word(name, "_") && !is_among(name, own_to_a_node)) names.push_back(name);
  }
  return names;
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

Words launcher_command(const Assignment& job) {
  const Values values{{"nodefile", environment("PBS_NODEFILE").value_or("")},
                      {"workdir", job.task.workdir}};
  Words words;
  for (const std::string& word : job.plan.launcher) {
    words.push_back(with_late_values(in_folder(word, job.folder), values));
  }
  const std::string& option = job.plan.export_option;
  if (option.empty()) return words;
  const Words names = variables_to_pass();
  for (const std::string& list : option == "-x" ? names : Words{join(names, ",")}) {
    append(words, {option, list});
  }
  return words;
}

}  // namespace gpubatch::batch
