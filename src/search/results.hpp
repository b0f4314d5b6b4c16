#pragma once

#include "search/disjoint_sets.hpp"
#include "search/grid.hpp"

namespace gpubatch::search {

/// The options that every search has.
Option max_matches_option();
Option pairs_option();
Option groups_option();

/// Runs a search's pass into the sink that its mode needs, and writes what was found.
class Results {
 public:
  /// Throws InputError if -k asks for more than --max-matches. `packed` is as in MatchRules.
  Results(engine::Runner& runner, const Problem& problem, const Grid& grid, bool packed);

  /// Collective.
  void gather(engine::Pass pass);

  /// With -k, known from the start. Not for groups.
  [[nodiscard]] size_t matches() const;
  /// As Runner::write_list, and collective. With -k, it writes the nearest.
  std::vector<const io::OutputArray*> write(const std::vector<engine::ListOutput>& outputs);
  /// With -k, on rank 0: all the matches in their order, a block at a time.
  void for_each_nearest(const io::BlockVisitor& visit_block) const;

  /// Writes each row's label, if there is an output, and the keys of the result. It warns of a
  /// group that has much of the set.
  void write_groups(const io::OutputArray* output);

 private:
  /// Made on first use, so only on rank 0.
  DisjointSets<size_t>& groups();

  engine::Runner& runner_;
  const Problem& problem_;
  const Grid& grid_;
  bool packed_;
  size_t rows_;
  size_t queries_;
  size_t most_matches_;
  engine::Outcome outcome_;
  std::optional<DisjointSets<size_t>> groups_;
};

}  // namespace gpubatch::search
