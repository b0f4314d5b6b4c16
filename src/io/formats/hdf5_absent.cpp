// Stands in for the other hdf5_ files in a build without HDF5.

#include "io/formats/hdf5.hpp"

#include "core/error.hpp"
#include "io/output/chunk_store.hpp"

namespace gpubatch::io {

ArrayFile describe_hdf5(const SourceFile& source) {
  source.refuse(
      "it is HDF5, and this build has no HDF5; install libhdf5-dev and build again, or save the "
      "dataset as .npy");
}

std::unique_ptr<Reader> open_hdf5(const Opening& /*opening*/) {
  throw std::logic_error("no HDF5 file was described");
}

std::vector<std::filesystem::path> files_of_hdf5(const ArrayFile& /*array*/) {
  throw std::logic_error("no HDF5 file was described");
}

void require_hdf5_for(const std::string& file) {
  throw InputError("cannot write " + file +
                   ": chunks need NetCDF-4, and this build has no HDF5; install libhdf5-dev and "
                   "build again, or name it .zarr");
}

std::unique_ptr<ChunkStore> netcdf4_store(AtomicFile& /*file*/, const OutputDataset& /*dataset*/,
                                          const std::vector<ChunkPlan>& /*plans*/) {
  throw std::logic_error("NetCDF-4 was not refused");
}

}  // namespace gpubatch::io
