#include "engine/placement/inspection.hpp"

#include <nlohmann/json.hpp>

#include "core/stopwatch.hpp"
#include "engine/tags.hpp"

namespace gpubatch::engine {
namespace {

/// Links take turns, so that no rank sends and receives at once. An odd ring needs a third turn.
double pass_along_ring(const mpi::Communicator& ranks, std::span<const std::byte> sent,
                       std::span<std::byte> received) {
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
      static_cast<void>(ranks.receive_value<bool>(next, tags::neighbour));
      ranks.send(next, tags::neighbour, sent);
    } else if (turn == turn_of(previous)) {
      const Stopwatch clock;
      ranks.send_value(previous, tags::neighbour, true);
      ranks.receive(previous, tags::neighbour, received);
      seconds = clock.seconds();
    }
  }
  return seconds;
}

}  // namespace

Json inspect_ranks(const Workload& workload, const mpi::Communicator& ranks, const Seat& seat,
                   size_t memory_bytes) {
  const Json own = workload.inspect({seat, memory_bytes, [&](auto sent, auto received) {
                                       return pass_along_ring(ranks, sent, received);
                                     }});
  Json answers = Json::array();
  for (const std::string& text : ranks.all_gather(to_text(own)))
    answers.push_back(Json::parse(text));
  return answers;
}

}  // namespace gpubatch::engine
