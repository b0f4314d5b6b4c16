#include "engine/plan/distribution.hpp"

#include <fmt/format.h>

#include "core/environment.hpp"
#include "engine/plan/inputs.hpp"
#include "mpi/agreement.hpp"

namespace gpubatch::engine {
namespace {

/// A compressed file is unpacked whole by each rank that reads any of it.
bool ranks_would_unpack_more_than_all(const Inputs& inputs, size_t ranks) {
  Uint128 bytes = 0;
  size_t largest = 0;
  for (const io::InputArray& input : inputs) {
    bytes += input.bytes();
    largest = std::max(largest, input.manifest().largest_unpacked_bytes);
  }
  return largest > 16 * mib && Uint128{largest} * ranks > bytes;
}

}  // namespace

Inputs share_inputs(std::vector<io::Manifest> manifests, const mpi::Communicator& ranks) {
  if (ranks.size() == 1) return open_inputs(std::move(manifests));
  size_t count = manifests.size();
  ranks.broadcast_bytes(std::as_writable_bytes(std::span(&count, 1)));
  for (size_t i = 0; i < count; ++i) {
    const std::string packed =
        ranks.broadcast(ranks.is_root() ? io::pack_manifest(manifests[i]) : "");
    if (!ranks.is_root()) manifests.push_back(io::unpack_manifest(packed));
  }
  return open_inputs(std::move(manifests));
}

Distribution choose_distribution(const Inputs& inputs, const Settings& settings,
                                 const mpi::Communicator& ranks) {
  if (settings.distribution == Distribution::scatter) return Distribution::scatter;
  if (!settings.distribution && ranks.size() > 1 &&
      ranks_would_unpack_more_than_all(inputs, ranks.size())) {
    return Distribution::scatter;
  }
  std::optional<std::string> unseen;
  mpi::together(ranks, [&] {
    for (const io::InputArray& input : inputs) {
      if (!unseen && !ranks.is_root()) unseen = input.first_changed_file();
    }
    if (unseen && settings.distribution) {
      throw InputError(fmt::format(
          "rank {} on {} does not see the {} that rank 0 does; use --distribute scatter",
          ranks.rank(), host_name(), *unseen));
    }
  });
  return ranks.any(unseen.has_value()) ? Distribution::scatter : Distribution::read;
}

}  // namespace gpubatch::engine
