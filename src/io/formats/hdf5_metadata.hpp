#pragma once

#include "io/formats/conventions.hpp"
#include "io/formats/hdf5_library.hpp"

// What an HDF5 file says of its objects. Hold lock() for all of it.
namespace gpubatch::io::hdf5 {

/// Those that are a text or a few numbers. The others are there, but empty.
Attributes attributes_of(hid_t object);

/// Every dataset of a file, by its full name.
std::vector<Variable> variables_of(hid_t file);
/// The names in a group; none if there is no such group.
std::vector<std::string> children_of(hid_t file, const std::string& group);

/// For each axis of a dataset, the name of the dataset that is its scale, or nothing.
std::vector<std::string> scales_of(hid_t dataset, size_t axes);
/// For each axis of a dataset, the label that it was given, or nothing.
std::vector<std::string> labels_of(hid_t dataset, size_t axes);
/// The length of the NetCDF dimension that a scale stands for. That of an unlimited one is stored
/// nowhere: it is the length of the longest variable along it.
size_t dimension_length(hid_t scale);
/// Whether a scale only gives a NetCDF dimension its name and length.
bool is_bare_dimension(const Attributes& attributes);
/// The strings of a dataset; none if it holds something else.
std::vector<std::string> strings_of(hid_t dataset);

/// Not the file that was opened, if a link led out of it.
std::string file_name_of(hid_t object);
/// The file that holds a dataset, and those of its sources if it is virtual. Throws InputError if
/// one is missing, which the library would read as zeros.
std::vector<std::filesystem::path> files_of(hid_t dataset);

}  // namespace gpubatch::io::hdf5
