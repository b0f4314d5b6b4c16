#pragma once

#include <mutex>

#include "engine/sinks/sinks.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// Lets each rank keep the matches that it finds, and tell rank 0 only how many. All else goes to
/// the store behind it. So do the first few matches, and all those of a rank that cannot reach the
/// folders.
class SharedList final : public Store {
 public:
  using FileVisitor = std::function<void(const File& file, size_t matches)>;

  /// Collective. `sink` is null except on rank 0. `sees_checkpoint` is true if there is none.
  SharedList(const mpi::Communicator& ranks, const Job& job, io::MatchRules rules, MatchSink* sink,
             Store& behind, bool sees_checkpoint);

  void read(size_t input, const Piece& piece, std::span<std::byte> to) override {
    behind_.read(input, piece, to);
  }
  void write(size_t array, const Piece& piece, std::span<const std::byte> from) override {
    behind_.write(array, piece, from);
  }
  void append(std::span<const io::Match> matches) override;

  /// Collective. The ranks take over the parts of earlier runs. Throws if one is not as it was
  /// saved.
  void check_saved();
  /// Collective, between rounds. Afterwards rank 0 knows the total, and can save the list.
  void settle();

  /// Collective.
  [[nodiscard]] size_t total() const;
  /// Null except on rank 0.
  [[nodiscard]] const io::MatchList* of_root() const { return sink_ ? &sink_->list() : nullptr; }
  /// The ranks that can keep matches, in order. The first is 0.
  [[nodiscard]] const std::vector<size_t>& keepers() const { return keepers_; }
  [[nodiscard]] const io::MatchRules& rules() const { return rules_; }
  /// Visits what this rank holds.
  void for_each_file(const FileVisitor& visit) const;

 private:
  void make_own();

  const mpi::Communicator& ranks_;
  const Job& job_;
  io::MatchRules rules_;
  MatchSink* sink_;
  Store& behind_;
  bool can_keep_;
  std::vector<size_t> keepers_;
  std::atomic<size_t> found_ = 0;
  std::atomic<size_t> uncounted_ = 0;  ///< by rank 0
  std::mutex making_;
  std::uint64_t own_id_ = 0;
  std::optional<io::MatchList> own_;
  std::vector<ListPart> taken_over_;
};

/// Fewer matches than this are not worth a file, or a rank to sort them.
inline constexpr size_t few_matches = 64 * kib;

}  // namespace gpubatch::engine
