#include "batch/node/gpu_binding.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <thread>

#include "batch/node/claim.hpp"
#include "batch/process.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/launcher.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

/// 0 if that cannot be told.
size_t gpus_installed() {
  const std::string list = run_program({"nvidia-smi", "--list-gpus"}).out;
  return static_cast<size_t>(std::ranges::count_if(
      split(list, '\n'), [](std::string_view line) { return line.starts_with("GPU "); }));
}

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
  // The file has the host's indices. A device cgroup hides other GPUs, and CUDA counts the rest
  // anew.
  if (gpus_installed() == gpus.size()) {
    for (size_t i = 0; i < gpus.size(); ++i) gpus[i] = std::to_string(i);
  }
  return gpus;
}

/// Indices or UUIDs. Nothing if the scheduler has not said which.
std::optional<Words> gpus_of_this_node() {
  // The file comes first, because Torque hands every node the first one's variable.
  std::ifstream file(environment("PBS_GPUFILE").value_or(""));
  if (file.peek() != std::ifstream::traits_type::eof()) return gpus_in_file(file);
  // Set but empty means none.
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return std::nullopt;
  Words gpus;
  for (const std::string_view gpu : split(visible, ',')) {
    if (!gpu.empty() && gpu != "NoDevFiles") gpus.emplace_back(gpu);
  }
  return gpus;
}

/// With `job`, its ranks on this node get the same ones.
std::string claim_gpus(size_t count, size_t installed, const std::optional<std::string>& job) {
  std::optional<File> turn;
  while (job && !(turn = try_claim("turn-" + *job))) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  Words claimed;
  for (size_t index = 0; index < installed && claimed.size() < count; ++index) {
    const std::string gpu = fmt::format("gpu-{}", index);
    const std::string owner = fmt::format("{}-of-{}", gpu, job.value_or(""));
    const bool is_new = claim(gpu);
    if (is_new && job) claim(owner);
    if (is_new || (job && !try_claim(owner))) claimed.push_back(std::to_string(index));
  }
  if (claimed.size() == count) return join(claimed, ",");
  throw Error(fmt::format("other jobs hold the {} of {}", counted(installed, "GPU"), host_name()));
}

std::optional<std::string> gpus_of_this_rank(const std::string& order, size_t gpus,
                                             bool node_is_shared) {
  const std::optional<size_t> local = local_rank();
  const std::optional<Words> given = gpus_of_this_node();
  if (const size_t installed = node_is_shared && !given ? gpus_installed() : gpus;
      installed != gpus) {
    if (local.value_or(0) == 0) {
      print_message(fmt::format(
          "warning: the scheduler has not said which GPUs of {} are this job's, so another job "
          "may be using the same; ask for them all, or for exclusive nodes\n",
          host_name()));
    }
    if (installed > gpus && order == "all")
      return claim_gpus(gpus, installed, environment("PBS_JOBID"));
    if (installed > gpus) return claim_gpus(1, installed, std::nullopt);
  }
  if (order == "any") return std::nullopt;

  Words visible = given.value_or(Words{});
  while (!given && visible.size() < gpus) visible.push_back(std::to_string(visible.size()));
  // mpirun shows all of a node's ranks the same list, but srun may have chosen for each already.
  const bool may_be_bound =
      environment("SLURM_STEP_ID") && !environment("OMPI_COMM_WORLD_LOCAL_RANK");
  if (visible.size() == 1 && may_be_bound) return visible.front();
  if (visible.size() < gpus) {
    throw Error(fmt::format("the job needs {} on {}, but was given {}", counted(gpus, "GPU"),
                            host_name(), visible.size()));
  }
  if (order == "all") return join(visible, ",");
  if (!local && gpus > 1) throw Error("the launcher does not say which local rank this is");
  const size_t rank = local.value_or(0);
  if (rank >= visible.size()) {
    throw Error(
        fmt::format("{} has more ranks than its {}", host_name(), counted(visible.size(), "GPU")));
  }
  return visible[order == "descending" ? visible.size() - 1 - rank : rank];
}

}  // namespace

void bind_gpus(const Plan& plan) {
  if (plan.gpu_order.empty()) return;
  if (const auto gpus = gpus_of_this_rank(plan.gpu_order, plan.gpus, plan.node_is_shared))
    set_variable("CUDA_VISIBLE_DEVICES", *gpus);
}

}  // namespace gpubatch::batch
