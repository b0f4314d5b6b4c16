#pragma once

#include <deque>

#include "engine/exchange/shared_elements.hpp"
#include "engine/execute/store.hpp"
#include "engine/model/runner.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// Lets each rank write its own slices of some arrays, straight into the files that rank 0 has
/// made. All else goes to the store behind it, and so do the slices of a rank that cannot open
/// them.
class SharedArrays final : public Store {
 public:
  /// Collective. `arrays` has nulls except on rank 0. `bytes_written` counts what the others write.
  SharedArrays(const mpi::Communicator& ranks, const Job& job, const std::vector<OutputSpec>& specs,
               const std::vector<io::OutputArray*>& arrays, Store& behind, size_t& bytes_written);

  void read(size_t input, const Piece& piece, std::span<std::byte> to) override {
    behind_.read(input, piece, to);
  }
  void write(size_t array, const Piece& piece, std::span<const std::byte> from) override;
  void append(std::span<const io::Match> matches) override { behind_.append(matches); }

  /// Says that this rank writes all of these elements and no others, in however many pieces.
  void claim(size_t array, Range elements) { shares_.at(array).claimed = elements; }

  /// Collective. The ranks read the slices of the first `tasks` tasks between them, and count them
  /// as if they had just written them. An intermediate gets them back.
  void recount(const Pass& pass, size_t tasks);
  /// Collective, between rounds. Afterwards rank 0 can read, sync and save the arrays as if it had
  /// written all of them.
  void settle();

 private:
  struct Share : SharedElements {
    std::optional<Range> claimed;
    bool is_wanted = false;
    bool is_named = false;  ///< by the user, and not only wanted for a check
    size_t bytes_settled = 0;
  };

  void write_whole_pages(size_t array, Range elements, std::span<const std::byte> from);

  const mpi::Communicator& ranks_;
  const Job& job_;
  Store& behind_;
  size_t& bytes_written_;
  bool is_distant_;  ///< on another host than rank 0
  size_t page_bytes_ = 0;
  std::deque<Share> shares_;
};

}  // namespace gpubatch::engine
