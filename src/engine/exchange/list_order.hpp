#pragma once

#include "engine/exchange/shared_list.hpp"

namespace gpubatch::engine {

/// Puts a shared list in order by a sample sort. Ranks agree on where to cut the order, and send
/// each match to the rank that has its stretch. Each then sorts and writes its own.
class ListOrder {
 public:
  /// Collective. `budget` is that of the list's pass.
  ListOrder(const mpi::Communicator& ranks, const Job& job, const SharedList& list,
            const Budget& budget, ThreadPool& threads);

  /// Collective. `arrays` has those of the outputs, and nulls except on rank 0. `bytes_written`
  /// counts what the others write.
  void write(const std::vector<ListOutput>& outputs, const std::vector<io::OutputArray*>& arrays,
             size_t& bytes_written) const;

 private:
  /// The first match of each stretch but the first.
  [[nodiscard]] std::vector<io::Match> choose_cuts(size_t stretches) const;
  void deal(const std::vector<io::Match>& cuts);

  const mpi::Communicator& ranks_;
  const Job& job_;
  const SharedList& list_;
  const Budget& budget_;
  ThreadPool& threads_;
  size_t total_;
  std::optional<io::MatchList> dealt_;
  const io::MatchList* stretch_ = nullptr;  ///< if this rank has one
};

}  // namespace gpubatch::engine
