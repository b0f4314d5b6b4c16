#include "engine/placement/placer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/environment.hpp"
#include "core/host_memory.hpp"
#include "core/launcher.hpp"
#include "core/simd.hpp"
#include "gpu/blas.hpp"
#include "mpi/agreement.hpp"

namespace gpubatch::gpu {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Device, index, name, uuid, pci_address, compute_capability,
                                   memory_bytes)
}  // namespace gpubatch::gpu

namespace gpubatch::engine {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Placement, rank, host, host_leader, visible_gpus, why_no_gpu,
                                   cores, threads, host_bytes, gpu_bytes, device)

namespace {

std::string encode_placement(const Placement& placement) {
  nlohmann::json json = placement;
  if (placement.gpu) json["gpu"] = *placement.gpu;
  return json.dump();
}

Placement decode_placement(const std::string& text) {
  const auto json = nlohmann::json::parse(text);
  auto placement = json.get<Placement>();
  if (json.contains("gpu")) placement.gpu = json["gpu"].get<gpu::Device>();
  return placement;
}

void divide_memory(std::vector<Placement>& placements) {
  std::map<size_t, size_t> on_host;
  std::map<std::pair<size_t, std::string>, size_t> on_gpu;
  for (const Placement& placement : placements) {
    ++on_host[placement.host_leader];
    if (placement.gpu) ++on_gpu[{placement.host_leader, placement.gpu->uuid}];
  }
  for (Placement& placement : placements) {
    placement.host_bytes /= on_host[placement.host_leader];
    if (placement.gpu) placement.gpu_bytes /= on_gpu[{placement.host_leader, placement.gpu->uuid}];
  }
}

gpu::DeviceCount start_cuda(bool uses_blas) {
  gpu::DeviceCount census = gpu::take_census();
  // Loading cuBLAS takes about as long as making a context, and the two can overlap.
  std::jthread loader;
  if (uses_blas && census.visible > 0) loader = std::jthread(gpu::preload_blas);
  const auto local_rank = gpubatch::local_rank();
  if (census.visible == 1 || (census.visible > 1 && local_rank)) {
    gpu::use_device(local_rank.value_or(0) % census.visible);
  }
  return census;
}

}  // namespace

Placer::Placer(const mpi::Session& /*session*/, const Settings& settings, bool may_bind)
    : settings_(settings), may_bind_(may_bind) {
  if (settings.backend != Backend::cpu)
    census_ = std::async(std::launch::async, start_cuda, settings.uses_blas);
}

Placement Placer::claim_gpu(size_t local_rank) {
  const gpu::DeviceCount census =
      census_.valid() ? census_.get() : gpu::DeviceCount{0, "--device cpu"};
  Placement placement{
      .host = host_name(), .visible_gpus = census.visible, .why_no_gpu = census.why_none};
  placement.device = fmt::format("CPU ({})", name_of(simd_level()));
  if (census.visible > 0) {
    placement.gpu = gpu::describe_device(local_rank % census.visible);
    placement.device = placement.gpu->name;
    gpu::use_device(placement.gpu->index);
  }
  placement.cores = allowed_cores();
  if (placement.gpu && may_bind_) {
    Cores near = cores_near(placement.gpu->pci_address);
    std::erase_if(near, [&](size_t core) {
      return !std::binary_search(placement.cores.begin(), placement.cores.end(), core);
    });
    if (!near.empty()) placement.cores = near;
  }
  return placement;
}

void Placer::claim_cores(Placement& placement, const mpi::Communicator& host) const {
  // Ranks that were offered the same cores divide them.
  const std::vector<std::string> offers = host.all_gather(format_cores(placement.cores));
  const auto own = offers.begin() + static_cast<std::ptrdiff_t>(host.rank());
  const Cores share =
      share_of(placement.cores, static_cast<size_t>(std::count(offers.begin(), offers.end(), *own)),
               static_cast<size_t>(std::count(offers.begin(), own, *own)));
  placement.threads = threads_for(share.size(), settings_);
  // More threads than the share holds would only crowd it.
  if (may_bind_ && placement.threads <= share.size()) placement.cores = share;
}

std::vector<Placement> Placer::place(const mpi::Communicator& ranks) {
  const mpi::Communicator host = ranks.same_host();
  Placement own;
  mpi::together(ranks, [&] { own = claim_gpu(host.rank()); });
  own.rank = ranks.rank();
  own.host_leader = host.minimum(ranks.rank());
  claim_cores(own, host);
  mpi::together(ranks, [&] {
    if (may_bind_) bind_to(own.cores);
    own.host_bytes = available_host_memory();
    // A tenth is left for what CUDA and its libraries allocate later.
    if (own.gpu) own.gpu_bytes = gpu::free_memory() / 10 * 9;
  });

  std::vector<Placement> placements;
  for (const auto& text : ranks.all_gather(encode_placement(own)))
    placements.push_back(decode_placement(text));
  divide_memory(placements);
  return placements;
}

size_t threads_for(size_t cores, const Settings& settings) {
  if (settings.threads) return *settings.threads;
  // PBS gives a job its share of a node only through this variable.
  const long granted =
      std::strtol(environment("OMP_NUM_THREADS").value_or("").c_str(), nullptr, 10);
  return granted > 0 ? std::min(cores, static_cast<size_t>(granted)) : cores;
}

}  // namespace gpubatch::engine
