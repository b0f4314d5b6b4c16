#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <mutex>
#include <span>

#include "core/file.hpp"
#include "core/thread_pool.hpp"
#include "io/match.hpp"
#include "io/output/running_checksum.hpp"

namespace gpubatch::io {

/// What a list takes, and how it stores it.
struct MatchRules {
  static constexpr std::uint64_t packed_query_limit = std::uint64_t{1} << 48;

  size_t most = SIZE_MAX;
  std::string complaint{};
  /// If set, sees each match as it arrives, one at a time, and says whether to keep it.
  std::function<bool(const Match&)> keep{};
  /// In 16 bytes and not 24, for distances that are whole numbers of 16 bits.
  bool packed = false;

  [[nodiscard]] size_t stored_bytes() const { return packed ? 16 : sizeof(Match); }
  /// Throws the complaint as an InputError if that many are too many.
  void require_room_for(size_t matches) const;
};

/// Reads some of the matches in a list's file, in the order that they came.
void read_matches(const File& file, const MatchRules& rules, size_t first, std::span<Match> to);

/// Matches that arrive in any order and may outgrow memory. They are kept in a scratch file.
class MatchList {
 public:
  /// Sorting holds at most `sort_bytes` in memory. With `kept`, the matches go into that file
  /// instead, which outlives a kill.
  MatchList(const std::filesystem::path& folder, size_t sort_bytes, MatchRules rules = {},
            std::optional<File> kept = {});

  /// May be called from many threads.
  void append(std::span<const Match> matches);
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] const MatchRules& rules() const { return rules_; }
  [[nodiscard]] const File& file() const { return file_; }

  /// Takes up the first `count` matches in a kept file. False if they are not as they were.
  [[nodiscard]] bool resume(size_t count, std::uint64_t saved_checksum);
  [[nodiscard]] std::uint64_t checksum() const { return checksum_.value(); }
  void sync() const { file_.sync(); }

  /// Sorts the list. Each thread then merges and visits a part of it.
  void for_each_block(ThreadPool& threads, const BlockVisitor& visitor) const;

 private:
  template <class Stored>
  void store(size_t first, std::span<const Stored> matches);
  template <class Stored>
  [[nodiscard]] bool take_up(std::uint64_t saved_checksum);
  template <class Stored>
  void sort_and_visit(ThreadPool& threads, const BlockVisitor& visitor) const;

  File file_;
  std::optional<File> sorting_file_;  ///< because a kill must not find a kept file half sorted
  RunningChecksum checksum_;
  size_t sort_bytes_;
  MatchRules rules_;
  std::mutex keeping_;
  std::atomic<size_t> size_ = 0;
};

}  // namespace gpubatch::io
