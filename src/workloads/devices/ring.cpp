#include "workloads/devices/ring.hpp"

#include "core/stopwatch.hpp"

namespace gpubatch::devices {

/// Links take turns, so that no rank sends and receives at once. An odd ring needs a third turn.
double pass_along_ring(const mpi::Communicator& ranks, std::span<const std::byte> sent,
                       std::span<std::byte> received) {
  constexpr int tag = 0;  // between passes, no message of the engine's is on its way
  const size_t size = ranks.size();
  const size_t next = (ranks.rank() + 1) % size;
  const size_t previous = (ranks.rank() + size - 1) % size;
  const auto turn_of = [&](size_t sender) {
    return sender == size - 1 && size % 2 == 1 ? 2 : sender % 2;
  };
  double seconds = 0;
  for (size_t turn = 0; turn < 3; ++turn) {
    static_cast<void>(ranks.minimum(turn));  // a barrier
    if (turn == turn_of(ranks.rank())) {
      static_cast<void>(ranks.receive_value<bool>(next, tag));
      ranks.send(next, tag, sent);
    } else if (turn == turn_of(previous)) {
      const Stopwatch clock;
      ranks.send_value(previous, tag, true);
      ranks.receive(previous, tag, received);
      seconds = clock.seconds();
    }
  }
  return seconds;
}

}  // namespace gpubatch::devices
