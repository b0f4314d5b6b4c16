#include "batch/run/rendezvous.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "batch/job/point_text.hpp"
#include "batch/process.hpp"
#include "batch/run/claim.hpp"
#include "batch/run/launcher.hpp"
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

}  // namespace

size_t claim_port() {
  // Below those that Linux gives to outgoing connections, one of which could take it meanwhile.
  constexpr Range ports{20000, 12000};
  for (size_t tried = 0; tried < ports.count; ++tried) {
    const size_t port = ports.first + (static_cast<size_t>(getpid()) + tried) % ports.count;
    if (is_free(port) && claim(fmt::format("port-{}", port))) return port;
  }
  throw Error(fmt::format("no port from {} to {} is free", ports.first, ports.end() - 1));
}

Words join_rendezvous(const Rendezvous& rendezvous, Words command) {
  const size_t per_node = rendezvous.is_torch ? rendezvous.ranks_per_node : 1;
  const size_t all = rendezvous.nodes * per_node;
  if (all > 1 && !launcher_rank()) throw Error("the launcher does not say which rank this is");
  const size_t rank = all > 1 ? *launcher_rank() : 0;
  if (rank >= all)
    throw Error(fmt::format("the launcher started more than {}", counted(all, "rank")));
  const size_t node = rank / per_node;
  std::map<std::string, size_t> numbers{{"NNODES", rendezvous.nodes}, {"NODE_RANK", node}};
  if (rendezvous.is_torch) {
    numbers.insert({{"RANK", rank},
                    {"WORLD_SIZE", all},
                    {"LOCAL_RANK", local_rank().value_or(rank) % per_node},
                    {"LOCAL_WORLD_SIZE", per_node},
                    {"GROUP_RANK", node}});
  }
  for (const auto& [name, number] : numbers) set_variable(name, std::to_string(number));
  if (rendezvous.splits_gpus) keep_gpus_of_node(node, rendezvous.ranks_per_node);
  for (const std::string& name : node_variables()) {
    const auto value = environment(name.c_str());
    if (!value) throw Error(fmt::format("the launcher did not bring {} to {}", name, host_name()));
    const std::string sign = fmt::format("@{}@", name);
    for (std::string& word : command) word = replaced(word, sign, *value);
  }
  return command;
}

}  // namespace gpubatch::batch
