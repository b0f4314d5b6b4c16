#pragma once

#include <deque>

#include "engine/plan/budget.hpp"
#include "engine/sinks/array_sink.hpp"
#include "engine/sinks/match_sink.hpp"
#include "engine/sinks/nearest_sink.hpp"
#include "engine/sinks/partial_sink.hpp"

namespace gpubatch::engine {

/// Rank 0's end of a pass: the sources that it reads, and all its sinks.
class Sinks final : public Store {
 public:
  /// `partials` is null unless the pass has a reduction.
  Sinks(const Job& job, const Pass& pass, const Budget& budget, Outputs& outputs,
        Partials* partials, size_t searches_before, bool resumes);

  void read(size_t input, const Piece& piece, std::span<std::byte> to) override {
    read_piece(*sources_.at(input), piece, to);
  }
  void write(size_t array, const Piece& piece, std::span<const std::byte> from) override {
    arrays_.at(array).accept(piece, from);
  }
  void append(std::span<const io::Match> matches) override {
    if (nearest_) return nearest_->accept(matches);
    matches_.value().accept(matches);
  }
  void count_matches(size_t matches) override { matches_.value().count_elsewhere(matches); }

  [[nodiscard]] const std::vector<Sink*>& all() const { return all_; }
  [[nodiscard]] const std::deque<ArraySink>& arrays() const { return arrays_; }
  [[nodiscard]] MatchSink& matches() { return matches_.value(); }

 private:
  std::vector<const io::Source*> sources_;
  std::optional<PartialSink> partials_;
  std::deque<ArraySink> arrays_;
  std::optional<MatchSink> matches_;
  std::optional<NearestSink> nearest_;
  std::vector<Sink*> all_;
};

}  // namespace gpubatch::engine
