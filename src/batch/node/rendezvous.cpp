#include "batch/node/rendezvous.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "batch/job/point_text.hpp"
#include "batch/node/claim.hpp"
#include "batch/node/launcher.hpp"
#include "batch/process.hpp"
#include "batch/run/run.hpp"
#include "core/atomic_file.hpp"
#include "core/environment.hpp"
#include "core/launcher.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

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
    for (std::string& word : command) word = replaced(word, '@' + name + '@', value);
  }
  return command;
}

}  // namespace gpubatch::batch
