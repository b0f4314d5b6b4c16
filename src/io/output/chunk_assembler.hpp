#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "core/thread_pool.hpp"
#include "io/output/chunking.hpp"
#include "io/output/element_file.hpp"

namespace gpubatch::io {

/// Gathers elements into chunks as they are written, and stores each on the thread that completes
/// it, so that they never go through the plain copy. Each element must come once.
class ChunkAssembler {
 public:
  /// Takes a whole chunk, padded with zeros. It is called from many threads.
  using Store = std::function<void(size_t number, std::string chunk)>;

  /// Whether the elements of each chunk lie back to back in the array, as it requires.
  static bool suits(const OutputChunks& grid);

  /// A chunk that begins while the open ones have `most_bytes` goes to `overflow`.
  ChunkAssembler(OutputChunks grid, ElementFile& overflow, size_t most_bytes, Store store);

  /// From any thread.
  void write(Range elements, const std::byte* from);
  /// Stores the chunks that are left, and gives the counts of all.
  ElementFile::Counts finish(ThreadPool& threads);

 private:
  enum class State : char { unbegun, open, overflowed, stored };
  struct Open {
    std::string bytes;
    std::once_flag is_allocated;
    std::atomic<size_t> filled = 0;
  };

  [[nodiscard]] Range elements_of(size_t chunk) const;
  /// Null if the chunk has overflowed.
  Open* open(size_t chunk);
  void store(size_t chunk, std::string bytes);

  OutputChunks grid_;
  ElementFile& overflow_;
  Store store_;
  size_t size_;  // Of an element.
  size_t most_open_;
  Split line_;  // The elements along the axis that is cut and those after it, by chunks.
  NonFinite non_finite_;

  std::mutex mutex_;
  std::vector<State> states_;
  std::map<size_t, Open> open_;
};

}  // namespace gpubatch::io
