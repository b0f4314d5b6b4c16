#pragma once

#include <functional>

#include "core/error.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::mpi {

/// An error that every rank has thrown at the same point, so all can end in good order.
class AgreedError : public Error {
 public:
  explicit AgreedError(const Error& error) : Error(error) {}
};

/// Runs `step`, which makes no collective call, on every rank. If it throws on any, every rank
/// throws the error of the lowest such rank, and none is left waiting.
void together(const Communicator& ranks, const std::function<void()>& step);

/// Does together() for a step that only rank 0 takes.
void on_root(const Communicator& ranks, const std::function<void()>& step);

}  // namespace gpubatch::mpi
