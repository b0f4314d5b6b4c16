#pragma once

#include "engine/execute/partials.hpp"
#include "engine/sinks/sink.hpp"

namespace gpubatch::engine {

/// The finished tasks are always the first ones, so their partials are a few subtrees.
class PartialSink final : public Sink {
 public:
  explicit PartialSink(Partials& partials) : partials_(partials) {}

  void save(SavedWork& work) override;
  void restore(const Pass& pass, const Json& entry, size_t tasks_done,
               const ReadBlock& read) override;
  void finish(Outcome& outcome) override;

 private:
  Partials& partials_;
};

}  // namespace gpubatch::engine
