#pragma once

#include <optional>

#include "engine/model/job.hpp"

namespace gpubatch::engine {

/// What a command line asks for, as a list of pairs of a name and a text: the workload, its code,
/// and the options that change a result.
Json identity_of(const Settings& settings);
/// All that a job's bits depend on: also its files and its devices. Work is resumed only into the
/// same, but for the devices.
Json identity_of(const Job& job, const std::vector<Placement>& placements);

/// "--seed was 1 and is now 2", for the first difference.
std::optional<std::string> first_change(const Json& saved, const Json& current);

/// Whether both are of one command on the same files, in whatever order and however they are read.
/// With `allows_more`, `current` may have other files too.
bool is_on_same_files(const Json& saved, const Json& current, bool allows_more);

/// The models of its devices.
std::string device_in(const Json& identity);

/// Whether the input of that number, as they are declared, had that type.
bool was_float64(const Json& identity, size_t input);

}  // namespace gpubatch::engine
