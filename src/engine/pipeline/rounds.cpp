#include "engine/pipeline/rounds.hpp"

#include <algorithm>
#include <bit>

#include "engine/tags.hpp"
#include "mpi/agreement.hpp"

namespace gpubatch::engine {
namespace {

/// On the slow side of today's hardware, so that the first round is not a long one.
double guess_task_seconds(const Blueprint& blueprint) {
  const bool on_gpu = blueprint.backend == Backend::gpu;
  const double seconds =
      std::max(static_cast<double>(blueprint.streamed_bytes()) / (on_gpu ? 4e9 : 1e9),
               blueprint.plan.operations * blueprint.plan.operation_cost / (on_gpu ? 5e11 : 1e10));
  return seconds / static_cast<double>(blueprint.plan.tasks);
}

/// CPU lanes run side by side. A GPU's share it, so each one more would make the shortest round,
/// and the wait for a stop, longer.
size_t lanes_to_fill(const Blueprint& blueprint, size_t lanes) {
  return blueprint.backend == Backend::gpu ? std::min<size_t>(lanes, 4) : lanes;
}

void send_partials(const mpi::Communicator& ranks, size_t to, Pipeline& pipeline, size_t bytes) {
  for (const Subtree& subtree : pipeline.partials().take_all()) {
    ranks.send_value(to, tags::subtree, Range{subtree.first, subtree.span});
    ranks.send(to, tags::subtree, {subtree.partial.get(), bytes});
  }
  ranks.send_value(to, tags::subtree, Range{});
}

void receive_partials(const mpi::Communicator& ranks, size_t from, Pipeline& pipeline,
                      size_t bytes) {
  while (true) {
    const auto tasks = ranks.receive_value<Range>(from, tags::subtree);
    if (tasks.count == 0) return;
    Subtree subtree{tasks.first, tasks.count, pipeline.new_partial()};
    ranks.receive(from, tags::subtree, {subtree.partial.get(), bytes});
    pipeline.add_partial(std::move(subtree));
  }
}

/// A binomial tree over neighbouring ranks, so each holds one range of tasks throughout, and rank
/// 0 hears from only log2(ranks) others. MPI_Reduce would choose its own order of merging.
void reduce_to_root(const mpi::Communicator& ranks, Pipeline& pipeline, size_t bytes) {
  const gpu::TraceRange trace("reduce");
  mpi::together(ranks, [&] { pipeline.download_partials(); });
  const size_t rank = ranks.rank();
  for (size_t distance = 1; distance < ranks.size(); distance *= 2) {
    if ((rank & distance) != 0) return send_partials(ranks, rank - distance, pipeline, bytes);
    if (rank + distance < ranks.size()) receive_partials(ranks, rank + distance, pipeline, bytes);
  }
}

}  // namespace

Pacer::Pacer(size_t ranks, size_t lanes, double aim_seconds, double task_seconds)
    : ranks_(ranks),
      lanes_(lanes),
      aim_seconds_(aim_seconds),
      task_seconds_(std::max(task_seconds, 1e-5)) {}

size_t Pacer::next(size_t remaining, double longest_seconds) const {
  // Stretch rounds whose reductions would take over 2% of the time, but within reason.
  const double aim =
      std::min(std::clamp(50 * reduce_seconds_, aim_seconds_, 12 * aim_seconds_), longest_seconds);
  // Blocks of a power of two tend to be whole subtrees, which are the fewest to send.
  const size_t block =
      std::bit_floor(static_cast<size_t>(std::clamp(1.4 * aim / task_seconds_, 1.0, 1e12)));
  const size_t window = std::max(block, std::bit_ceil(lanes_)) * ranks_;
  return remaining <= window + window / 4 ? remaining : window;
}

double Pacer::seconds_for(size_t tasks) const {
  return static_cast<double>(ceil_div(tasks, ranks_)) * task_seconds_ + reduce_seconds_;
}

void Pacer::learn(size_t tasks, double stream_seconds, double reduce_seconds) {
  // One quick round, perhaps from a cache, must not make the next a very long one.
  task_seconds_ =
      std::max(stream_seconds / static_cast<double>(ceil_div(tasks, ranks_)), task_seconds_ / 64);
  reduce_seconds_ = reduce_seconds;
}

Rounds::Rounds(const mpi::Communicator& ranks, const Blueprint& blueprint, double aim_seconds,
               Pipeline& pipeline, Tally& tally)
    : ranks_(ranks),
      plan_(blueprint.plan),
      pipeline_(pipeline),
      tally_(tally),
      pacer_(ranks.size(), lanes_to_fill(blueprint, pipeline.lanes()), aim_seconds,
             guess_task_seconds(blueprint)) {}

void Rounds::run_one(double longest_seconds, Progress& progress) {
  const gpu::TraceRange trace("round");
  Stopwatch phase;
  const Range window{tally_.tasks_done,
                     ranks_.broadcast(pacer_.next(remaining(), longest_seconds))};
  const Range block = even_share(window, ranks_.size(), ranks_.rank());

  // Within a round, rank 0 takes its own pace for everyone's.
  const auto report = [&](size_t finished) {
    const double share = static_cast<double>(finished) / static_cast<double>(block.count);
    progress.show((static_cast<double>(window.first) + share * static_cast<double>(window.count)) /
                  static_cast<double>(plan_.tasks));
  };
  mpi::together(ranks_, [&] {
    pipeline_.run(block, report);
    tally_.own_seconds += phase.seconds();
  });
  const double stream_seconds = phase.lap();
  // A lone rank leaves its partials on the GPU until the end, or until they are saved.
  if (plan_.yield == Yield::partial && (ranks_.size() > 1 || window.end() == plan_.tasks)) {
    reduce_to_root(ranks_, pipeline_, plan_.partial_bytes);
  }
  const double reduce_seconds = phase.lap();

  report(block.count);
  pacer_.learn(window.count, stream_seconds, reduce_seconds);
  ++tally_.rounds;
  tally_.tasks_done = window.end();
  tally_.own_tasks += block.count;
  tally_.stream_seconds += stream_seconds;
  tally_.reduce_seconds += reduce_seconds;
}

}  // namespace gpubatch::engine
