#include "batch/script/launch_plan.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "batch/job/site.hpp"
#include "batch/process.hpp"

namespace gpubatch::batch {
namespace {

/// Room for the launcher to start, for a slow disk, and for queueing the job again.
size_t margin_for(const YamlNode& written, size_t walltime) {
  if (!written) return std::min(std::clamp<size_t>(walltime / 10, 30, 600), walltime / 2);
  const size_t margin = read_walltime(written);
  if (margin >= walltime) {
    written.refuse(
        fmt::format("leaves no time to work in a walltime of {}", format_walltime(walltime)));
  }
  return margin;
}

constexpr bool built_with_open_mpi = GPUBATCH_OPEN_MPI == 1;

size_t cpus_per_process(const Plan& plan) {
  return plan.ranks_per_node * plan.cpus_per_rank / plan.processes_per_node;
}

Words pyxis_words(const Job& job, const Point& point, const Plan& plan) {
  Words mounts = job.container->mounts;
  const std::string workdir =
      point.workdir().empty() ? std::string(run_folder_sign) : late_sign("workdir");
  if (!point.workdir().empty()) mounts.push_back(workdir + ':' + workdir);
  const View view{{"gpu_of_rank", plan.gpu_order == "ascending"    ? "SLURM_LOCALID"
                                  : plan.gpu_order == "descending" ? "-1 - SLURM_LOCALID"
                                                                   : ""},
                  {"has_rendezvous", !plan.rendezvous.empty()},
                  {"is_torch", job.launch == LaunchMode::torch},
                  {"nodes", std::to_string(plan.nodes)},
                  {"per_node", std::to_string(plan.processes_per_node)}};
  const std::string source = "templates/pyxis-rank.mustache";
  return {"--container-image=" + job.container->image,
          "--container-mounts=" + join(mounts, ","),
          "--container-workdir=" + workdir,
          "bash",
          "-c",
          render_template(built_in_text(source), view, source),
          "rank"};
}

Words srun_words(const Job& job, const Plan& plan) {
  // srun inherits the nodes and ranks, but in some versions not --cpus-per-task.
  Words words{"srun", fmt::format("--ntasks={}", plan.processes()),
              fmt::format("--cpus-per-task={}", cpus_per_process(plan)), "--kill-on-bad-exit=1"};
  if (job.launch != LaunchMode::per_rank) {
    append(words, {fmt::format("--nodes={}", plan.nodes),
                   fmt::format("--ntasks-per-node={}", plan.processes_per_node)});
  }
  if (!job.site.srun_mpi.empty()) words.push_back("--mpi=" + job.site.srun_mpi);
  // An --export among the directives would otherwise keep the job's own variables from the ranks.
  words.emplace_back("--export=ALL");
  return words;
}

std::string own_mpirun() { return access(GPUBATCH_MPIRUN, X_OK) == 0 ? GPUBATCH_MPIRUN : "mpirun"; }

void plan_mpirun(const Job& job, Plan& plan) {
  const bool has_node_file = job.site.traits.has_node_file();
  Words& words = plan.launcher;
  words = {own_mpirun(), "-n", std::to_string(plan.processes())};
  if (plan.is_local) {
    words = mpirun_on_this_host(plan.processes());
  } else if (built_with_open_mpi) {
    append(words,
           {"--bind-to", "none", "--map-by", fmt::format("ppr:{}:node", plan.processes_per_node)});
    // Built without PBS support, it logs in to the other nodes and takes along only what it is
    // told.
    if (has_node_file) plan.export_option = "-x";
  } else {
    append(words, {"-ppn", std::to_string(plan.processes_per_node)});
    // By itself, MPICH would give every node the first one's GPUs.
    if (plan.nodes > 1) plan.export_option = "-genvlist";
  }
  if (has_node_file)
    append(words, {built_with_open_mpi ? "--hostfile" : "-f", late_sign("nodefile")});
  // A workload runs only under the MPI that it was built with. A command may bring its own.
  if (job.workload.empty() && (is_on_path("mpirun") || !job.modules.empty() || !job.setup.empty()))
    words.front() = "mpirun";
}

Words own_launcher_words(const YamlNode& launcher, const Plan& plan) {
  const Values values{{"nodes", std::to_string(plan.nodes)},
                      {"ranks", std::to_string(plan.processes())},
                      {"ranks_per_node", std::to_string(plan.processes_per_node)},
                      {"cpus_per_rank", std::to_string(cpus_per_process(plan))}};
  Words words;
  for (const YamlNode& word : launcher.items()) {
    words.push_back(word.text() == "{{nodefile}}" ? late_sign("nodefile")
                                                  : fill_placeholders(word, values));
  }
  return words;
}

void plan_binding(const Job& job, const Resources& asked, Plan& plan) {
  const Site& site = job.site;
  plan.gpus = plan.is_local ? asked.nodes * asked.gpus_per_node : asked.gpus_per_node;
  if (plan.gpus == 0 || site.gpu_order == "launcher") return;
  plan.node_is_shared = site.traits.may_share_gpus && !asked.exclusive && !site.omits("gpus");
  // Workloads choose among the GPUs that they see by themselves.
  const bool chooses = !job.workload.empty() && !job.pack && site.gpu_order == "ascending" &&
                       !site.traits.has_gpu_file;
  if ((chooses || job.launch == LaunchMode::once) && !site.traits.has_gpu_file &&
      !plan.node_is_shared)
    return;
  plan.gpu_order = chooses ? "any" : job.launch == LaunchMode::per_rank ? site.gpu_order : "all";
}

void plan_repeats(const ScriptRequest& request, Plan& plan) {
  const Job& job = request.job;
  plan.deadline = StopPlan(job, job.first_point_of(request.part)).deadline;
  plan.max_restarts = job.max_restarts;
  plan.retries = job.retries;
  plan.scheduler = scheduler_of(job.site.dialect);
  if (plan.is_local) return;
  plan.scheduler_folder = folder_on_path(std::string(job.site.traits.client));
  plan.after = request.after.runs;
  // The scheduler's clock started a little before the script.
  const size_t walltime = request.resources().seconds;
  plan.due = walltime - std::min(std::clamp<size_t>(walltime / 20, 2, 60), walltime / 2);
}

}  // namespace

StopPlan::StopPlan(const Job& job, const Point& point) {
  const bool saves =
      job.workload.empty() ? job.max_restarts > 0 : is_among("--checkpoint", point.arguments);
  // A pack stops between points, whatever they can do.
  takes_warning = saves || job.pack;
  if (job.max_restarts > 0 && !takes_warning) {
    job.file.root["max_restarts"].refuse("a job cannot continue with its checkpoint turned off");
  }
  const size_t walltime = point.resources.seconds;
  if (!takes_warning || walltime == 0) return;
  margin = margin_for(job.file.root["save_margin"], walltime);
  limits_workload = saves && !job.workload.empty() && !is_among("--time-limit", point.arguments);
  if (job.workload.empty() || job.pack || limits_workload) deadline = walltime - margin;
}

Words mpirun_on_this_host(size_t ranks) {
  Words words{own_mpirun(), "-n", std::to_string(ranks)};
  if (built_with_open_mpi) append(words, {"--bind-to", "none", "--oversubscribe"});
  return words;
}

Plan plan_of(const ScriptRequest& request) {
  const Job& job = request.job;
  const Resources& asked = request.resources();
  Plan plan;
  plan.kind = job.workload.empty() ? "command" : job.workload;
  plan.at_once = job.pack ? job.at_once(asked) : 0;
  for (const auto& secret : job.secrets) plan.secrets.push_back(secret.first);
  if (const YamlNode& expect = job.file.root["expect"]) plan.expect = to_text(to_json(expect));
  plan.uses_pyxis = job.uses_pyxis();
  plan.uses_apptainer = job.container && !plan.uses_pyxis;
  plan.nodes = job.launch == LaunchMode::once ? 1 : asked.nodes;
  plan.ranks_per_node = asked.ranks_per_node;
  const bool is_one_a_node = job.launch == LaunchMode::once || job.launch == LaunchMode::per_node;
  plan.processes_per_node = is_one_a_node ? 1 : asked.ranks_per_node;
  plan.cpus_per_rank = asked.cpus_per_rank;
  plan.is_local = !job.site.traits.has_queue();
  if (job.points_have_rendezvous()) plan.rendezvous = job.file.root["launch"].scalar;
  plan_binding(job, asked, plan);
  plan_repeats(request, plan);
  if (job.launch == LaunchMode::once && !plan.uses_pyxis) return plan;
  if (job.site.launcher.scalar == "mpirun") {
    plan_mpirun(job, plan);
  } else {
    plan.launcher = job.site.launcher.scalar == "srun"
                        ? srun_words(job, plan)
                        : own_launcher_words(job.site.launcher, plan);
  }
  if (plan.uses_pyxis)
    append(plan.launcher, pyxis_words(job, job.first_point_of(request.part), plan));
  return plan;
}

Task task_of(const Job& job, const Point& point, const std::filesystem::path& gpubatch) {
  Task task{job.workload.empty() ? apptainer_words(job, point.resources.gpus_per_node > 0)
                                 : Words{gpubatch, job.program()},
            {},
            point.workdir(),
            StopPlan(job, point).limits_workload};
  append(task.command, point.arguments);
  return task;
}

}  // namespace gpubatch::batch
