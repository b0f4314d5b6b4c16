#include "batch/script/launch_line.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "batch/process.hpp"
#include "batch/script/stop_plan.hpp"

namespace gpubatch::batch {
namespace {

constexpr bool built_with_open_mpi = GPUBATCH_OPEN_MPI == 1;

/// What the launcher starts.
struct Processes {
  Processes(const Job& job, const Resources& asked)
      : nodes(job.launch == Launch::once ? 1 : asked.nodes),
        per_node(job.launch == Launch::once || job.launch == Launch::per_node
                     ? 1
                     : asked.ranks_per_node),
        cpus(asked.cpus_per_node() / per_node) {}

  [[nodiscard]] size_t all() const { return nodes * per_node; }

  size_t nodes;
  size_t per_node;
  size_t cpus;
};

Words own_command(const Words& arguments) {
  Words words{"\"$gpubatch\""};
  append(words, arguments);
  return words;
}

const std::string workdir_word = fmt::format("\"${}\"", workdir_variable);

Words pyxis_words(const Job& job, const Point& point) {
  Words mounts;
  for (const Container::Mount& mount : job.container->mounts) mounts.push_back(mount.text());
  Words words = argument_words(
      {"--container-image=" + job.container->image, "--container-mounts=" + join(mounts, ",")});
  if (!point.workdir().empty()) words.back() += fmt::format(",{0}:{0}", workdir_word);
  words.push_back("--container-workdir=" +
                  (point.workdir().empty() ? "\"$GPUBATCH_RUN_DIR\"" : workdir_word));
  return words;
}

Words srun_words(const Job& job, const Point& point) {
  const Processes processes(job, point.resources);
  // srun inherits the nodes and ranks, but in some versions not --cpus-per-task.
  Words words{"srun", fmt::format("--ntasks={}", processes.all()),
              fmt::format("--cpus-per-task={}", processes.cpus), "--kill-on-bad-exit=1"};
  if (job.launch != Launch::per_rank) {
    append(words, {fmt::format("--nodes={}", processes.nodes),
                   fmt::format("--ntasks-per-node={}", processes.per_node)});
  }
  if (!job.site.srun_mpi.empty()) words.push_back(shell_word("--mpi=" + job.site.srun_mpi));
  // An --export among the directives would otherwise keep the job's own variables from the ranks.
  words.emplace_back("--export=ALL");
  if (job.uses_pyxis()) append(words, pyxis_words(job, point));
  return words;
}

std::string own_mpirun() { return access(GPUBATCH_MPIRUN, X_OK) == 0 ? GPUBATCH_MPIRUN : "mpirun"; }

/// A workload runs only under the MPI that it was built with. A command may bring its own.
std::string mpirun_of(const Job& job) {
  const bool brings_its_own =
      job.workload.empty() && (is_on_path("mpirun") || !job.modules.empty() || !job.setup.empty());
  return brings_its_own ? "mpirun" : shell_word(own_mpirun());
}

/// It binds nothing and oversubscribes without being asked.
Words hydra_words(const Job& job, const Point& point) {
  const Processes processes(job, point.resources);
  Words words = processes.nodes > 1 ? own_command({"pass-environment", "$$"}) : Words{};
  append(words, {mpirun_of(job), "-n", std::to_string(processes.all())});
  append(words, {"-ppn", std::to_string(processes.per_node)});
  if (job.site.dialect != "slurm") append(words, {"-f", "\"$PBS_NODEFILE\""});
  return words;
}

Words open_mpi_words(const Job& job, const Point& point) {
  const Resources& asked = point.resources;
  const Processes processes(job, asked);
  Words words{mpirun_of(job), "-n", std::to_string(processes.all()), "--bind-to", "none"};
  append(words, {"--map-by", fmt::format("ppr:{}:node", processes.per_node)});
  if (job.site.dialect == "slurm") return words;

  // An Open MPI built without PBS support logs in to the other nodes, and takes along only the
  // variables that it is told to.
  append(words, {"--hostfile", "\"$PBS_NODEFILE\"", "-x", "PATH",
                 "${LD_LIBRARY_PATH:+-x LD_LIBRARY_PATH}", "-x", "OMP_NUM_THREADS"});
  Words names{"PBS_JOBID"};
  if (job.workload.empty() || job.pack) {
    append(names, {"GPUBATCH_JOB_DIR", "GPUBATCH_RUN_DIR", "GPUBATCH_RESULT"});
    if (StopPlan(job, point).deadline > 0) names.emplace_back("GPUBATCH_TIME_LIMIT");
  }
  if (job.has_rendezvous()) append(names, {"MASTER_ADDR", "MASTER_PORT"});
  if (job.site.dialect == "torque" && asked.gpus_per_node > 0) names.emplace_back("PBS_GPUFILE");
  // The points of a pack get the variables that they do not share from its list.
  for (const auto& variable : job.pack ? shared_env(job.points) : point.env) {
    names.push_back(variable.first);
  }
  for (const std::string& name : names) append(words, {"-x", name});
  if (asked.nodes == 1 || (job.setup.empty() && job.modules.empty())) return words;
  Words passing = own_command({"pass-exports", "$$"});
  append(passing, words);
  return passing;
}

Words launcher_words(const Job& job, const Point& point) {
  const YamlNode& launcher = job.site.launcher;
  if (launcher.scalar == "srun") return srun_words(job, point);
  if (launcher.scalar == "mpirun" && job.site.dialect == "local") {
    Words words = mpirun_on_this_host(Processes(job, point.resources).all());
    words.front() = mpirun_of(job);
    return words;
  }
  if (launcher.scalar == "mpirun")
    return built_with_open_mpi ? open_mpi_words(job, point) : hydra_words(job, point);
  const Processes processes(job, point.resources);
  const Values values{{"nodes", std::to_string(processes.nodes)},
                      {"ranks", std::to_string(processes.all())},
                      {"ranks_per_node", std::to_string(processes.per_node)},
                      {"cpus_per_rank", std::to_string(processes.cpus)}};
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
  const bool chooses =
      !job.workload.empty() && !job.pack && job.site.gpu_order == "ascending" && !has_gpu_file;
  if ((chooses || job.launch == Launch::once) && !has_gpu_file && !node_is_shared) return {};
  Words words = own_command({"bind-gpu"});
  if (node_is_shared) words.emplace_back("--shared");
  append(words,
         {chooses                          ? "any"
          : job.launch == Launch::per_rank ? job.site.gpu_order
                                           : "all",
          std::to_string(job.site.dialect == "local" ? asked.ranks() : asked.gpus_per_node)});
  return words;
}

Words rendezvous_words(const Job& job, const Resources& asked) {
  if (!job.has_rendezvous()) return {};
  Words words = own_command({"set-rank"});
  if (job.site.dialect == "local" && asked.gpus_per_node > 0) words.emplace_back("--split-gpus");
  append(words, {job.launch == Launch::torch ? "torch" : "per_node", std::to_string(asked.nodes),
                 std::to_string(asked.ranks_per_node)});
  return words;
}

Words worker_words(const Job& job, const Resources& asked) {
  const bool is_one_host = job.site.dialect == "local";
  return own_command({"run-points", std::to_string(is_one_host ? 1 : asked.nodes),
                      std::to_string(is_one_host ? asked.ranks() : asked.ranks_per_node),
                      std::to_string(asked.cpus_per_rank), std::to_string(job.at_once(asked))});
}

/// What stands between the launcher and a command.
std::vector<Words> command_stages(const Job& job, const Point& point) {
  if (job.uses_pyxis())
    return {{"bash", "-c", R"sh("$(declare -f rank); rank \"\$@\"")sh", "rank"}};
  const Resources& asked = point.resources;
  const std::string processes = std::to_string(Processes(job, asked).all());
  return {job.launch == Launch::once ? Words{} : own_command({"run-rank", processes}),
          binding_words(job, asked), rendezvous_words(job, asked),
          point.workdir().empty() ? Words{} : own_command({"start-in", workdir_word}),
          argument_words(apptainer_words(job, asked.gpus_per_node > 0))};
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

Words mpirun_on_this_host(size_t ranks) {
  Words words{own_mpirun(), "-n", std::to_string(ranks)};
  if (built_with_open_mpi) append(words, {"--bind-to", "none", "--oversubscribe"});
  return words;
}

Words argument_words(const Words& arguments) {
  Words words;
  for (const std::string& argument : arguments) {
    std::string& word = words.emplace_back(argument.empty() ? "''" : "");
    const std::vector<FolderPiece> pieces = pieces_around_folder(argument);
    for (const FolderPiece& piece : pieces) {
      std::string upwards;
      for (size_t level = 0; level < piece.levels_up; ++level) upwards += "/*";
      if (&piece != &pieces.front()) {
        word +=
            upwards.empty() ? "\"$GPUBATCH_RUN_DIR\"" : "\"${GPUBATCH_RUN_DIR%" + upwards + "}\"";
      }
      if (!piece.text.empty()) word += shell_word(piece.text);
    }
  }
  return words;
}

std::string launch_line(const Job& job, const Point& point, const Words& arguments) {
  std::vector<Words> stages;
  if (job.has_rendezvous()) stages.push_back(own_command({"claim-port"}));
  if (job.launch != Launch::once || job.uses_pyxis()) stages.push_back(launcher_words(job, point));
  if (job.pack) {
    stages.push_back(binding_words(job, point.resources));
    stages.push_back(worker_words(job, point.resources));
  } else if (job.workload.empty()) {
    std::ranges::move(command_stages(job, point), std::back_inserter(stages));
    stages.push_back(arguments);
  } else {
    stages.push_back(binding_words(job, point.resources));
    append(stages.emplace_back(own_command(argument_words({job.program()}))), arguments);
  }
  Words lines;
  for (const Words& stage : stages) {
    if (!stage.empty()) lines.push_back(wrap(stage));
  }
  return join(lines, " \\\n  ");
}

}  // namespace gpubatch::batch
