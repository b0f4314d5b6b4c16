#include "engine/exchange/rounds.hpp"

#include <algorithm>

#include "engine/exchange/tags.hpp"
#include "mpi/agreement.hpp"

namespace gpubatch::engine {
namespace {

/// On the slow side of today's hardware, so that the first round is not a long one.
double guess_task_seconds(const Job& job, const Pass& pass, const PassHistory& history,
                          size_t ranks) {
  const auto known = history.task_seconds.find({pass.kernel_name, pass.tasks});
  if (known != history.task_seconds.end()) return known->second;
  // No guess holds for one slow core, so a job that must stop in time starts with the shortest
  // round.
  if (!job.settings.checkpoint.empty()) return job.settings.round_seconds;
  const bool on_gpu = job.backend == Backend::gpu;
  const double operations_per_second =
      on_gpu ? 5e11 : 2e9 * static_cast<double>(job.placement.threads);
  const double seconds =
      std::max(static_cast<double>(streamed_bytes(job, pass)) / (on_gpu ? 4e9 : 1e9),
               pass.cost.operations * pass.cost.weight.value_or(1) / operations_per_second);
  // The first round is dealt evenly, so a slow rank holds all of it up. A job that keeps its data
  // would pay for a short window again in every pass.
  const double caution = ranks > 1 && job.settings.reads_once ? 8 : 1;
  return caution * seconds / static_cast<double>(pass.tasks);
}

/// CPU lanes run side by side. A GPU's share it, so each one more would make the shortest round,
/// and the wait for a stop, longer.
size_t lanes_to_fill(const Job& job, size_t lanes) {
  return job.backend == Backend::gpu ? std::min<size_t>(lanes, 4) : lanes;
}

void send_partials(const mpi::Communicator& ranks, size_t to, Partials& partials) {
  for (const Subtree& subtree : partials.tree().take_all()) {
    ranks.send_value(to, tags::subtree, Range{subtree.first, subtree.span});
    ranks.send(to, tags::subtree, {subtree.partial.get(), partials.bytes()});
  }
  ranks.send_value(to, tags::subtree, Range{});
}

void receive_partials(const mpi::Communicator& ranks, size_t from, Partials& partials,
                      ThreadPool& threads) {
  while (true) {
    const auto tasks = ranks.receive_value<Range>(from, tags::subtree);
    if (tasks.count == 0) return;
    Subtree subtree{tasks.first, tasks.count, partials.new_partial()};
    ranks.receive(from, tags::subtree, {subtree.partial.get(), partials.bytes()});
    partials.add(std::move(subtree), threads);
  }
}

/// A binomial tree over neighbouring ranks, so each holds one range of tasks throughout, and rank
/// 0 hears from only log2(ranks) others. MPI_Reduce would choose its own order of merging.
void reduce_to_root(const mpi::Communicator& ranks, Pipeline& pipeline, Partials& partials) {
  const gpu::TraceRange trace("reduce");
  mpi::together(ranks, [&] { pipeline.download_partials(); });
  const size_t rank = ranks.rank();
  for (size_t distance = 1; distance < ranks.size(); distance *= 2) {
    if ((rank & distance) != 0) return send_partials(ranks, rank - distance, partials);
    if (rank + distance < ranks.size()) {
      receive_partials(ranks, rank + distance, partials, pipeline.threads());
    }
  }
}

}  // namespace

Rounds::Rounds(const mpi::Communicator& ranks, Parts parts, size_t tasks_done, PassHistory& history,
               Tally& tally)
    : ranks_(ranks),
      parts_(parts),
      done_(tasks_done),
      history_(history),
      tally_(tally),
      pacer_(ranks.size(), lanes_to_fill(parts.job, parts.budget.lanes),
             parts.job.settings.round_seconds,
             guess_task_seconds(parts.job, parts.pass, history, ranks.size())) {}

double Rounds::next_seconds(double longest_seconds) const {
  const bool may_go_on = remaining() == 0 && !parts_.job.settings.reads_once;
  return pacer_.seconds_for(
      pacer_.next(may_go_on ? parts_.pass.tasks : remaining(), longest_seconds));
}

Blocks Rounds::next_blocks(double longest_seconds) {
  const size_t wanted = pacer_.next(remaining(), longest_seconds);
  if (ranks_.size() == 1 || parts_.job.settings.reads_once)
    return history_.balance.share_out({done_, wanted});
  // With a checkpoint, a round may be no longer than the time to the next save or stop allows.
  const bool may_be_long = parts_.job.settings.checkpoint.empty();
  const bool has_time = pacer_.seconds_for(4 * wanted) <= 2 * longest_seconds;
  const size_t most = may_be_long ? SIZE_MAX : (has_time ? 4 * wanted : wanted);
  WindowHistory& deal = history_.deals[parts_.pass.tasks];
  return deal.blocks_of({done_, deal.next(done_, wanted, most)}, history_.balance);
}

void Rounds::learn_speeds(Range block, double own_seconds, double round_seconds) {
  // CPU lanes that had no task could have had one in the same time.
  const size_t lanes = parts_.job.backend == Backend::cpu ? parts_.budget.lanes : 1;
  const double rate = static_cast<double>(round_up(block.count, lanes)) / own_seconds;
  history_.balance.learn(ranks_.all_gather_values(rate), round_seconds);
}

void Rounds::run_one(double longest_seconds, Progress& progress) {
  const gpu::TraceRange trace("round");
  const Pass& pass = parts_.pass;
  Stopwatch phase;
  Blocks blocks = ranks_.is_root() ? next_blocks(longest_seconds) : Blocks(ranks_.size() + 1);
  ranks_.broadcast_bytes(std::as_writable_bytes(std::span(blocks)));
  const Range window{done_, blocks.back() - done_};
  const Range block{blocks[ranks_.rank()], blocks[ranks_.rank() + 1] - blocks[ranks_.rank()]};

  // Within a round, rank 0 takes its own pace for everyone's.
  const auto report = [&](size_t finished) {
    const double share = static_cast<double>(finished) / static_cast<double>(block.count);
    progress.show((static_cast<double>(window.first) + share * static_cast<double>(window.count)) /
                  static_cast<double>(pass.tasks));
  };
  double own_seconds = 0;
  mpi::together(ranks_, [&] {
    const Stopwatch own;
    parts_.pipeline.run(block, report);
    own_seconds = own.seconds();
  });
  const double stream_seconds = phase.lap();
  if (ranks_.size() > 1) learn_speeds(block, own_seconds, stream_seconds);
  // A lone rank leaves its partials on the GPU until the end, or until they are saved.
  if (pass.reduction && (ranks_.size() > 1 || window.end() == pass.tasks)) {
    reduce_to_root(ranks_, parts_.pipeline, *parts_.partials);
  }
  const double reduce_seconds = phase.lap();

  report(block.count);
  pacer_.learn(window.count, stream_seconds, reduce_seconds);
  history_.task_seconds[{pass.kernel_name, pass.tasks}] = pacer_.task_seconds();
  done_ = window.end();
  ++tally_.rounds;
  tally_.done.add(parts_.job, pass, window.count);
  tally_.own_tasks += block.count;
  tally_.own_seconds += own_seconds;
  tally_.stream_seconds += stream_seconds;
  tally_.reduce_seconds += reduce_seconds;
}

}  // namespace gpubatch::engine
