#pragma once

#include "io/format.hpp"

// HDF5, and so NetCDF-4 and MATLAB's newer files.
namespace gpubatch::io {

ArrayFile describe_hdf5(const SourceFile& source);
std::unique_ptr<Reader> open_hdf5(const Opening& opening);
std::vector<std::filesystem::path> files_of_hdf5(const ArrayFile& array);

}  // namespace gpubatch::io
