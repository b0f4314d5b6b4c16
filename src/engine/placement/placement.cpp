#include "engine/placement/placement.hpp"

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
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Seat, rank, host, host_leader, visible_gpus, why_no_gpu, cores,
                                   threads, host_bytes, gpu_bytes, device)

namespace {

std::string encode_seat(const Seat& seat) {
  nlohmann::json json = seat;
  if (seat.gpu) json["gpu"] = *seat.gpu;
  return json.dump();
}

Seat decode_seat(const std::string& text) {
  const auto json = nlohmann::json::parse(text);
  auto seat = json.get<Seat>();
  if (json.contains("gpu")) seat.gpu = json["gpu"].get<gpu::Device>();
  return seat;
}

void divide_memory(std::vector<Seat>& seats) {
  std::map<size_t, size_t> on_host;
  std::map<std::pair<size_t, std::string>, size_t> on_gpu;
  for (const Seat& seat : seats) {
    ++on_host[seat.host_leader];
    if (seat.gpu) ++on_gpu[{seat.host_leader, seat.gpu->uuid}];
  }
  for (Seat& seat : seats) {
    seat.host_bytes /= on_host[seat.host_leader];
    if (seat.gpu) seat.gpu_bytes /= on_gpu[{seat.host_leader, seat.gpu->uuid}];
  }
}

gpu::Census start_cuda(bool uses_blas) {
  gpu::Census census = gpu::take_census();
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

Placement::Placement(const mpi::Session& /*session*/, const Settings& settings, bool may_bind)
    : settings_(settings), may_bind_(may_bind) {
  if (settings.backend != Backend::cpu)
    census_ = std::async(std::launch::async, start_cuda, settings.workload.uses_blas);
}

Seat Placement::claim_gpu(size_t local_rank) {
  const gpu::Census census = census_.valid() ? census_.get() : gpu::Census{0, "--device cpu"};
  Seat seat{.host = host_name(), .visible_gpus = census.visible, .why_no_gpu = census.why_none};
  seat.device = fmt::format("CPU ({})", name_of(simd_level()));
  if (census.visible > 0) {
    seat.gpu = gpu::describe_device(local_rank % census.visible);
    seat.device = seat.gpu->name;
    gpu::use_device(seat.gpu->index);
  }
  seat.cores = allowed_cores();
  if (seat.gpu && may_bind_) {
    Cores near = cores_near(seat.gpu->pci_address);
    std::erase_if(near, [&](size_t core) {
      return !std::binary_search(seat.cores.begin(), seat.cores.end(), core);
    });
    if (!near.empty()) seat.cores = near;
  }
  return seat;
}

void Placement::claim_cores(Seat& seat, const mpi::Communicator& host) const {
  // Ranks that were offered the same cores divide them.
  const std::vector<std::string> offers = host.all_gather(format_cores(seat.cores));
  const auto own = offers.begin() + static_cast<std::ptrdiff_t>(host.rank());
  const Cores share =
      share_of(seat.cores, static_cast<size_t>(std::count(offers.begin(), offers.end(), *own)),
               static_cast<size_t>(std::count(offers.begin(), own, *own)));
  seat.threads = threads_for(share.size(), settings_);
  // More threads than the share holds would only crowd it.
  if (may_bind_ && seat.threads <= share.size()) seat.cores = share;
}

std::vector<Seat> Placement::settle(const mpi::Communicator& ranks) {
  const mpi::Communicator host = ranks.same_host();
  Seat own;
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

  std::vector<Seat> seats;
  for (const auto& text : ranks.all_gather(encode_seat(own))) seats.push_back(decode_seat(text));
  divide_memory(seats);
  return seats;
}

size_t threads_for(size_t cores, const Settings& settings) {
  if (settings.threads) return *settings.threads;
  // PBS gives a job its share of a node only through this variable.
  const long granted =
      std::strtol(environment("OMP_NUM_THREADS").value_or("").c_str(), nullptr, 10);
  return granted > 0 ? std::min(cores, static_cast<size_t>(granted)) : cores;
}

}  // namespace gpubatch::engine
