#pragma once

#include <optional>

#include "engine/plan/blueprint.hpp"

namespace gpubatch::engine {

/// All that a job's bits depend on, as named pieces of text. Work is resumed only into the same.
Json identity_of(const Definition& definition, const Options& options, const Blueprint& blueprint,
                 const std::vector<Seat>& seats);

/// "--seed was 1 and is now 2", for the first difference.
std::optional<std::string> first_change(const Json& saved, const Json& current);

}  // namespace gpubatch::engine
