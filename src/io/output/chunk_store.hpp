#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "core/atomic_folder.hpp"
#include "io/output/chunk_encoder.hpp"
#include "io/output/dataset.hpp"

namespace gpubatch::io {

/// A file or folder that has a dataset's coordinates, and takes the chunks of its results as they
/// are. There is a plan for each of its arrays, and all that it is made from must outlive it.
class ChunkStore {
 public:
  virtual ~ChunkStore() = default;

  /// The slabs come in order.
  virtual void write(size_t array, const Slab& slab) = 0;
  virtual void finish() = 0;
};

std::unique_ptr<ChunkStore> zarr_store(const AtomicFolder& folder, const OutputDataset& dataset,
                                       const std::vector<ChunkPlan>& plans, ThreadPool& threads);
std::unique_ptr<ChunkStore> netcdf4_store(AtomicFile& file, const OutputDataset& dataset,
                                          const std::vector<ChunkPlan>& plans);

/// The file of a chunk, within its store.
std::string zarr_key(const std::string& array, const std::vector<size_t>& place);

/// Throws InputError unless NetCDF-4 can be written here.
void require_hdf5_for(const std::string& file);
/// Throws InputError if something other than a Zarr store or an empty folder is at `path`. Gives
/// the access of that store's files.
std::optional<Access> require_replaceable_store(const std::filesystem::path& path);

}  // namespace gpubatch::io
