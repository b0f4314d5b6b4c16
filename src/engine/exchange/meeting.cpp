#include "engine/exchange/meeting.hpp"

#include <fmt/format.h>

#include "core/hash.hpp"
#include "mpi/agreement.hpp"

namespace gpubatch::engine {

void meet(const mpi::Communicator& ranks, const CollectiveCall& call,
          const std::exception_ptr& failure) {
  mpi::together(ranks, [&] {
    if (failure) std::rethrow_exception(failure);
  });
  const size_t own = hash_of(call.action + '\n' + call.details);
  const size_t other = ranks.minimum(own == ranks.broadcast(own) ? ranks.size() : ranks.rank());
  if (other == ranks.size()) return;

  const std::string first = ranks.broadcast(call.action);
  const std::string second = ranks.broadcast(call.action, other);
  throw mpi::AgreedError(Error(fmt::format(
      "the ranks have gone different ways: rank 0 {}, but rank {} {}; every rank must run the same "
      "program and ask for the same passes, with bodies that hold no pointers",
      first, other, first == second ? "does so with other code or parameters" : second)));
}

}  // namespace gpubatch::engine
