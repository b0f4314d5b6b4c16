#pragma once

#include "io/manifest.hpp"

namespace gpubatch::io {

/// Makes one axis of the first axes of an array's files. Where that is a time, it puts the files in
/// its order, and takes a time that two of them hold only once.
class RowJoiner {
 public:
  explicit RowJoiner(const ReadOptions& options) : options_(options) {}

  /// `file` is what messages call that shard.
  void add(size_t shard, const std::string& file, Axis rows);

  /// For files that are one row each, and have only auxiliary coordinates: the one that tells them
  /// apart becomes the axis, unless its name is `taken`. Only a time may be one that `repeats`.
  void choose_coordinate(const std::vector<Axis>& taken, bool repeats);

  /// Reorders the manifest's shards, sets its `row_runs`, and gives the axis of the rows that are
  /// taken. Throws InputError if files contradict each other.
  Axis finish(Manifest& manifest) &&;

 private:
  struct Part {
    size_t shard;
    std::string file;
    Axis rows;
    long double earliest = 0;
    long double latest = 0;
  };

  [[nodiscard]] bool only_count_their_rows() const;
  [[nodiscard]] bool find_time_spans(bool& run_backwards);
  void reorder_shards(Manifest& manifest);
  [[nodiscard]] bool overlap_in_time() const;
  [[nodiscard]] std::vector<size_t> rows_of_distinct_times(const Manifest& manifest,
                                                           bool run_backwards) const;
  void require_distinct_labels() const;

  const ReadOptions& options_;
  std::vector<Part> parts_;  // Of the files that have labels.
  size_t rows_ = 0;
  size_t labelled_rows_ = 0;
  std::string unlabelled_file_;  // One that names its first axis, and has no coordinates for it.
};

}  // namespace gpubatch::io
