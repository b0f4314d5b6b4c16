#pragma once

#include <optional>

#include "engine/checkpoint/checkpoint.hpp"
#include "engine/checkpoint/timetable.hpp"
#include "engine/pipeline/remote_store.hpp"
#include "engine/pipeline/rounds.hpp"
#include "engine/placement/placement.hpp"
#include "engine/record/checks.hpp"
#include "engine/request.hpp"

namespace gpubatch::engine {

/// One rank's part in a run: plan, stream, reduce, write.
class Job {
 public:
  /// Rank 0's `record` is kept up to date, so it is worth writing whatever happens.
  Job(const Request& request, const mpi::Communicator& ranks, Json& record, Stopwatch since_start);

  /// Collective. A failure or an early stop that all ranks know of is an mpi::AgreedError.
  void run(Placement& placement);

 private:
  void plan();
  void open_outputs();
  void start_pipeline();
  void stream();
  void save_or_stop(const Rounds& rounds, bool signalled);
  void finish(const Json& inspections);
  [[nodiscard]] Means measure_means() const;
  void warn(const std::string& warning) const;

  const Request& request_;
  const mpi::Communicator& ranks_;
  Json& record_;
  Stopwatch clock_;
  Timetable timetable_;
  Tally tally_;

  Inputs inputs_;
  std::vector<Seat> seats_;
  Distribution distribution_ = Distribution::read;
  std::optional<Context> context_;
  std::optional<Blueprint> blueprint_;
  Means means_;
  Budget budget_;

  // On rank 0 only.
  std::optional<Checks> checks_;
  std::optional<Checkpoint> checkpoint_;
  std::optional<Outputs> outputs_;
  std::optional<io::MatchList> matches_;

  std::optional<FileStore> files_;
  std::optional<RemoteStore> remote_files_;
  std::optional<Pipeline> pipeline_;
};

}  // namespace gpubatch::engine
