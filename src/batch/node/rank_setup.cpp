#include "batch/node/ranks.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <thread>

#include "batch/job/point_text.hpp"
#include "batch/process.hpp"
#include "batch/run/run.hpp"
#include "core/atomic_file.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/launcher.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

// A claim is the name of an abstract socket, which nothing connects to. It holds on one host, needs
// no folder that all users share, and passes to the program that this process becomes.

/// Nothing if another process holds the name. The claim ends when the file is closed.
std::optional<File> try_claim(const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  ("gpubatch-" + name).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  File held(checked(socket(AF_UNIX, SOCK_STREAM, 0), "make a claim"), name);
  const int result = bind(held.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address);
  if (result != 0 && errno == EADDRINUSE) return std::nullopt;
  checked(result, "make a claim");
  return held;
}

/// The same, until the program has ended.
bool claim(const std::string& name) {
  const std::optional<File> held = try_claim(name);
  if (held) checked(dup(held->descriptor()), "keep a claim");
  return held.has_value();
}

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

bool is_free(size_t port) {
  const File probe(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "try a port"), "");
  sockaddr_in address{AF_INET, htons(narrow<std::uint16_t>(port)), {INADDR_ANY}, {}};
  return bind(probe.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
}

void keep_gpus_of_node(size_t node, size_t per_node) {
  const std::string visible = environment("CUDA_VISIBLE_DEVICES").value_or("");
  const auto all = split(visible, ',');
  if (all.size() < (node + 1) * per_node)
    throw Error("too few GPUs are visible for the job's nodes");
  const auto own = std::span(all).subspan(node * per_node, per_node);
  set_variable("CUDA_VISIBLE_DEVICES", join({own.begin(), own.end()}, ","));
}

void learn_master(const std::filesystem::path& note) {
  std::string address;
  std::string port;
  while (!(std::ifstream(note) >> address >> port)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    refresh_folder(note.parent_path());
  }
  set_variable("MASTER_ADDR", address);
  set_variable("MASTER_PORT", port);
}

}  // namespace

void bind_gpus(const Plan& plan) {
  if (plan.gpu_order.empty()) return;
  if (const auto gpus = gpus_of_this_rank(plan.gpu_order, plan.gpus, plan.node_is_shared))
    set_variable("CUDA_VISIBLE_DEVICES", *gpus);
}

void choose_port() {
  if (environment("MASTER_PORT")) return;
  // Below those that Linux gives to outgoing connections, one of which could take it meanwhile.
  constexpr Range ports{20000, 12000};
  for (size_t tried = 0; tried < ports.count; ++tried) {
    const size_t port = ports.first + (static_cast<size_t>(getpid()) + tried) % ports.count;
    if (is_free(port) && claim(fmt::format("port-{}", port)))
      return set_variable("MASTER_PORT", std::to_string(port));
  }
  throw Error(fmt::format("no port from {} to {} is free", ports.first, ports.end() - 1));
}

Words join_rendezvous(const Assignment& job, Words command) {
  const Plan& plan = job.plan;
  if (plan.rendezvous.empty()) return command;
  // Each point of a pack is a world of one.
  const bool is_packed = plan.at_once > 0;
  const size_t nodes = is_packed ? 1 : plan.nodes;
  const size_t per_node = is_packed ? 1 : plan.processes_per_node;
  const size_t all = nodes * per_node;
  if (all > 1 && !launcher_rank()) throw Error("the launcher does not say which rank this is");
  const size_t rank = all > 1 ? *launcher_rank() : 0;
  if (rank >= all)
    throw Error(fmt::format("the launcher started more than {}", counted(all, "rank")));
  const size_t node = rank / per_node;
  std::map<std::string, size_t> numbers{{"NNODES", nodes}, {"NODE_RANK", node}};
  if (plan.rendezvous == "torch") {
    numbers.insert({{"RANK", rank},
                    {"WORLD_SIZE", all},
                    {"LOCAL_RANK", local_rank().value_or(rank) % per_node},
                    {"LOCAL_WORLD_SIZE", per_node},
                    {"GROUP_RANK", node}});
  }
  for (const auto& [name, number] : numbers) set_variable(name, std::to_string(number));
  if (plan.is_local && plan.gpus > 0 && !is_packed) keep_gpus_of_node(node, plan.ranks_per_node);
  const auto note = job.folder / notes_folder / "master";
  if (rank > 0) {
    learn_master(note);
  } else {
    choose_port();
    const std::string address =
        environment("MASTER_ADDR").value_or(plan.is_local || is_packed ? "127.0.0.1" : host_name());
    set_variable("MASTER_ADDR", address);
    if (all > 1)
      write_file_atomically(note, address + ' ' + environment("MASTER_PORT").value_or(""));
  }
  for (const std::string& name : node_variables()) {
    const std::string value = environment(name.c_str()).value_or("");
    for (std::string& word : command) word = replaced(word, fmt::format("@{}@", name), value);
  }
  return command;
}

}  // namespace gpubatch::batch
