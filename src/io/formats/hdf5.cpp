#include "io/formats/hdf5.hpp"

#include <algorithm>

namespace gpubatch::io {
namespace {

/// The signature is at 0 or, after a user block such as MATLAB's, at a power of two from 512.
bool is_hdf5(const SourceFile& source) {
  constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";
  for (size_t offset = 0; offset < source.head.size(); offset = std::max<size_t>(512, 2 * offset)) {
    if (std::string_view(source.head).substr(offset).starts_with(signature)) return true;
  }
  if (source.member.empty() && !source.is_named({".h5", ".hdf5", ".mat"})) return false;
  for (size_t offset = 4 * kib; offset < source.file->stamp().bytes; offset *= 2) {
    if (source.file->read_text(offset, signature.size()) == signature) return true;
  }
  return false;
}

}  // namespace

const Format hdf5_format{"hdf5", is_hdf5, describe_hdf5, open_hdf5, true, nullptr, files_of_hdf5};

}  // namespace gpubatch::io
