#pragma once

#include "engine/model/seat.hpp"
#include "engine/model/settings.hpp"

namespace gpubatch::engine {

/// Throws if the job must not run on these seats; otherwise returns what to warn of.
std::vector<std::string> judge_seats(const std::vector<Seat>& seats, const Settings& settings);

}  // namespace gpubatch::engine
