#include "batch/run/gpu_binding.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>

#include "batch/words.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

/// Torque's lines are HOST-gpuN, and a host's own name may hold "-gpu" too.
Words gpus_in_file(std::istream& file) {
  constexpr std::string_view mark = "-gpu";
  const Words own_names{before(host_name(), "."), "localhost"};
  Words gpus;
  for (std::string line; file >> line;) {
    const size_t at = line.rfind(mark);
    if (at != std::string::npos && is_among(before(line.substr(0, at), "."), own_names)) {
      gpus.push_back(line.substr(at + mark.size()));
    }
  }
  return gpus;
}

/// Indices or UUIDs.
Words gpus_of_this_node(size_t asked) {
  Words gpus;
  // Set but empty means none.
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    for (const std::string_view gpu : split(visible, ',')) {
      if (!gpu.empty() && gpu != "NoDevFiles") gpus.emplace_back(gpu);
    }
    return gpus;
  }
  if (std::ifstream file(environment("PBS_GPUFILE").value_or("")); file) return gpus_in_file(file);
  while (gpus.size() < asked) gpus.push_back(std::to_string(gpus.size()));
  return gpus;
}

}  // namespace

std::string gpus_of_this_rank(const std::string& order, size_t gpus) {
  const Words visible = gpus_of_this_node(gpus);
  // Slurm's comes last: under mpirun it is 0 for every rank.
  const auto local_rank =
      first_in_environment({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID",
                            "PMI_LOCAL_RANK", "SLURM_LOCALID"});
  // mpirun shows all of a node's ranks the same list, but srun may have chosen for each already.
  const bool may_be_bound =
      environment("SLURM_STEP_ID") && !environment("OMPI_COMM_WORLD_LOCAL_RANK");
  if (visible.size() == 1 && may_be_bound) return visible.front();
  if (visible.size() < gpus) {
    throw Error(fmt::format("the job needs {} on {}, but was given {}", counted(gpus, "GPU"),
                            host_name(), visible.size()));
  }
  if (order == "all") return join(visible, ",");
  if (!local_rank && gpus > 1) throw Error("the launcher does not say which local rank this is");
  const size_t rank = parse_count(local_rank.value_or("0"));
  if (rank >= visible.size()) {
    throw Error(
        fmt::format("{} has more ranks than its {}", host_name(), counted(visible.size(), "GPU")));
  }
  return visible[order == "descending" ? visible.size() - 1 - rank : rank];
}

}  // namespace gpubatch::batch
