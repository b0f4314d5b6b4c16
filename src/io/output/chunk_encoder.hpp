#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/output/cast_array.hpp"
#include "io/output/chunking.hpp"
#include "io/output/compression.hpp"

namespace gpubatch::io {

/// All that any rank needs to make chunks of an output's plain elements.
struct ChunkPlan {
  std::string name{};  ///< The file's, for messages.
  Shape shape{};
  Fields fields{};
  StoredTypes stored{};
  OutputChunks grid{};  ///< Of one variable. Each stored field is a variable.
  Compression compression = Compression::none;
  size_t slab_bytes = 0;
};

std::string pack_plan(const ChunkPlan& plan);
ChunkPlan unpack_plan(std::string_view bytes);

/// Chunks that follow each other, and fill a box of the array.
struct Slab {
  size_t first_chunk = 0;
  std::vector<std::string> chunks{};  ///< The variables take turns.
};

/// Reads the elements a slab at a time, so that its runs are long however thin a chunk is. No byte
/// of a chunk depends on the slabs.
class ChunkEncoder {
 public:
  /// Both must outlive it.
  ChunkEncoder(const ElementFile& elements, const ChunkPlan& plan, ThreadPool& threads);

  [[nodiscard]] size_t slabs() const;
  [[nodiscard]] Slab encode(size_t slab);
  /// Of the slabs that it has encoded.
  [[nodiscard]] ElementFile::Counts counts() const { return array_.counts(); }

  /// The host memory that it takes.
  static size_t bytes_for(size_t chunk_bytes, size_t slab_bytes, size_t array_bytes);

 private:
  using Box = std::vector<Range>;

  void read(const Box& box);
  [[nodiscard]] std::string cut(const Box& box, size_t chunk) const;

  const ChunkPlan& plan_;
  ThreadPool& threads_;
  Labels no_labels_;
  CastArray array_;
  size_t variables_;
  size_t cell_bytes_;   // Of an element of every variable.
  OutputChunks slabs_;  // Its elements are the chunks.
  std::vector<std::byte> values_;
};

class OutputArray;

/// Calls `store` with each slab of an array in turn, and gives the counts of all.
using Encoding = std::function<ElementFile::Counts(OutputArray& array, const ChunkPlan& plan,
                                                   const std::function<void(const Slab&)>& store)>;

}  // namespace gpubatch::io
