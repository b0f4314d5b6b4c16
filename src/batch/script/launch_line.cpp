#include "batch/script/launch_line.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "batch/process.hpp"
#include "batch/script/stop_plan.hpp"

namespace gpubatch::batch {
namespace {

Words srun_words(const Site& site, const Resources& asked) {
  // srun inherits the nodes and ranks, but in some versions not --cpus-per-task.
  Words words{"srun", fmt::format("--ntasks={}", asked.ranks()),
              fmt::format("--cpus-per-task={}", asked.cpus_per_rank), "--kill-on-bad-exit=1"};
  if (!site.srun_mpi.empty()) words.push_back(shell_word("--mpi=" + site.srun_mpi));
  // An --export among the directives would otherwise keep the job's own variables from the ranks.
  words.emplace_back("--export=ALL");
  return words;
}

/// A workload runs only under the MPI that it was built with. A command may bring its own.
std::string mpirun_of(const Job& job) {
  const bool brings_its_own =
      job.workload.empty() && (is_on_path("mpirun") || !job.modules.empty() || !job.setup.empty());
  const bool ours_exists = access(GPUBATCH_MPIRUN, X_OK) == 0;
  return ours_exists && !brings_its_own ? shell_word(GPUBATCH_MPIRUN) : "mpirun";
}

Words mpirun_words(const Job& job, const Point& point) {
  const Resources& asked = point.resources;
  Words words{mpirun_of(job), "-n", std::to_string(asked.ranks()), "--bind-to", "none"};
  if (job.site.dialect == "local") {
    words.emplace_back("--oversubscribe");
    return words;
  }
  append(words, {"--map-by", fmt::format("ppr:{}:node", asked.ranks_per_node)});
  if (job.site.dialect == "slurm") return words;

  // An Open MPI built without PBS support logs in to the other nodes, and takes along only the
  // variables that it is told to.
  append(words, {"--hostfile", "\"$PBS_NODEFILE\"", "-x", "PATH",
                 "${LD_LIBRARY_PATH:+-x LD_LIBRARY_PATH}", "-x", "OMP_NUM_THREADS"});
  Words names{"PBS_JOBID"};
  if (job.workload.empty())
    append(names, {"GPUBATCH_JOB_DIR", "GPUBATCH_RUN_DIR", "GPUBATCH_RESULT"});
  if (job.workload.empty() && StopPlan(job, point).deadline > 0)
    names.emplace_back("GPUBATCH_TIME_LIMIT");
  if (job.site.dialect == "torque" && asked.gpus_per_node > 0) names.emplace_back("PBS_GPUFILE");
  for (const auto& variable : point.env) names.push_back(variable.first);
  for (const std::string& name : names) append(words, {"-x", name});
  return words;
}

Words launcher_words(const Job& job, const Point& point) {
  const YamlNode& launcher = job.site.launcher;
  const Resources& asked = point.resources;
  if (launcher.scalar == "srun") return srun_words(job.site, asked);
  if (launcher.scalar == "mpirun") return mpirun_words(job, point);
  const Values values{{"nodes", std::to_string(asked.nodes)},
                      {"ranks", std::to_string(asked.ranks())},
                      {"ranks_per_node", std::to_string(asked.ranks_per_node)},
                      {"cpus_per_rank", std::to_string(asked.cpus_per_rank)}};
  Words words;
  for (const YamlNode& word : launcher.items()) {
    words.push_back(word.text() == "{{nodefile}}" ? "\"$PBS_NODEFILE\""
                                                  : shell_word(fill_placeholders(word, values)));
  }
  return words;
}

Words binding_words(const Job& job, const Resources& asked) {
  if (asked.gpus_per_node == 0 || job.site.gpu_order == "launcher") return {};
  const bool has_gpu_file = job.site.dialect == "torque";
  // Without its cgroups hook, PBS counts a node's GPUs but does not say which a job has.
  const bool node_is_shared = (has_gpu_file || job.site.dialect.starts_with("pbs")) &&
                              !asked.exclusive && !job.site.omits("gpus");
  // Workloads choose among the GPUs that they see by themselves.
  const bool chooses = !job.workload.empty() && job.site.gpu_order == "ascending" && !has_gpu_file;
  if ((chooses || !job.launches_ranks) && !has_gpu_file && !node_is_shared) return {};
  Words words{"\"$gpubatch\"", "bind-gpu"};
  if (node_is_shared) words.emplace_back("--shared");
  append(words,
         {chooses              ? "any"
          : job.launches_ranks ? job.site.gpu_order
                               : "all",
          std::to_string(job.site.dialect == "local" ? asked.ranks() : asked.gpus_per_node)});
  return words;
}

/// Breaks long lines, but never between an option and its value.
std::string wrap(const Words& words) {
  constexpr size_t width = 94;
  Words lines{""};
  for (size_t i = 0; i < words.size(); ++i) {
    std::string piece = words[i];
    const bool takes_value = piece.starts_with('-') && !contains(piece, "=");
    if (takes_value && i + 1 < words.size() && !words[i + 1].starts_with('-')) {
      piece += ' ' + words[++i];
    }
    if (lines.back().size() + piece.size() > width && !lines.back().empty()) lines.emplace_back();
    lines.back() += (lines.back().empty() ? "" : " ") + piece;
  }
  return join(lines, " \\\n    ");
}

}  // namespace

std::string launch_line(const Job& job, const Point& point, const Words& arguments) {
  Words program = job.workload.empty()
                      ? Words{}
                      : Words{"\"$gpubatch\"", shell_word(job.file.workload->command())};
  append(program, arguments);
  Words stages;
  if (job.launches_ranks) stages.push_back(wrap(launcher_words(job, point)));
  if (job.launches_ranks && job.workload.empty() && point.resources.ranks() > 1) {
    stages.push_back(fmt::format(R"("$gpubatch" run-rank {})", point.resources.ranks()));
  }
  if (const Words binding = binding_words(job, point.resources); !binding.empty()) {
    stages.push_back(wrap(binding));
  }
  stages.push_back(wrap(program));
  return join(stages, " \\\n  ");
}

}  // namespace gpubatch::batch
