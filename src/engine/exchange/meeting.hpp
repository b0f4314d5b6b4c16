#pragma once

#include <exception>
#include <string>

#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// What a rank is about to do.
struct CollectiveCall {
  std::string action;     ///< for a message: "asks for pass 3"
  std::string details{};  ///< the same on ranks that mean the same
};

/// Where ranks meet after each has run a workload's own code. Whatever a rank does next begins with
/// this, so that ranks that have gone different ways fail with a message and do not hang. Throws
/// mpi::AgreedError then, or if any brings a `failure`. Collective.
void meet(const mpi::Communicator& ranks, const CollectiveCall& call,
          const std::exception_ptr& failure = nullptr);

}  // namespace gpubatch::engine
