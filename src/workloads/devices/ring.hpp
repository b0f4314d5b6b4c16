#pragma once

#include <span>

#include "mpi/communicator.hpp"

namespace gpubatch::devices {

/// Sends to the next rank, and returns the seconds that receiving from the one before took.
/// Collective.
double pass_along_ring(const mpi::Communicator& ranks, std::span<const std::byte> sent,
                       std::span<std::byte> received);

}  // namespace gpubatch::devices
