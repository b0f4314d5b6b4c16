#include "core/launcher.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "core/environment.hpp"
#include "core/units.hpp"

namespace gpubatch {
namespace {

struct RankVariables {
  const char* rank;
  const char* local_rank;
};

/// Slurm's come last: mpirun inside an allocation hands every rank the same ones.
constexpr std::array<RankVariables, 6> launchers{
    {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"},
     {"PMIX_RANK", ""},
     {"PMI_RANK", "MPI_LOCALRANKID"},
     {"PALS_RANKID", "PALS_LOCAL_RANKID"},
     {"PMI_RANK", "PMI_LOCAL_RANK"},
     {"SLURM_PROCID", "SLURM_LOCALID"}}};

std::optional<std::string> first_set(std::span<const RankVariables> among,
                                     const char* RankVariables::*variable) {
  for (const RankVariables& launcher : among) {
    if (auto value = environment(launcher.*variable)) return value;
  }
  return std::nullopt;
}

}  // namespace

bool launched_by_mpi() {
  return first_set(std::span(launchers).first(launchers.size() - 1), &RankVariables::rank)
      .has_value();
}

bool launched_as_other_rank() {
  return first_set(launchers, &RankVariables::rank).value_or("0") != "0";
}

std::optional<size_t> launcher_rank() {
  const auto text = first_set(launchers, &RankVariables::rank);
  return text ? std::optional(parse_count(*text)) : std::nullopt;
}

std::optional<size_t> local_rank() {
  const auto text = first_set(launchers, &RankVariables::local_rank);
  return text ? std::optional(parse_count(*text)) : std::nullopt;
}

bool is_rank_variable(std::string_view name) {
  return std::ranges::any_of(launchers, [&](const RankVariables& launcher) {
    return name == launcher.rank || name == launcher.local_rank;
  });
}

}  // namespace gpubatch
