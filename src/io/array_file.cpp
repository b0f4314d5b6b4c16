#include "io/array_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/columns.hpp"
#include "io/delimited.hpp"
#include "io/hdf5.hpp"
#include "io/hex.hpp"
#include "io/npy.hpp"
#include "io/raw.hpp"

namespace gpubatch::io {
namespace {

bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions) {
  const std::string extension = to_lower(std::filesystem::path(path).extension().string());
  return std::find(extensions.begin(), extensions.end(), extension) != extensions.end();
}

/// Reading these as raw numbers would give a wrong answer and no error.
void refuse_other_formats(const std::string& path) {
  if (has_extension(path, {".gz", ".bz2", ".xz", ".zst", ".zip", ".npz"})) {
    throw InputError(fmt::format("{} is compressed or an archive; unpack it first", path));
  }
  if (has_extension(path, {".xls", ".xlsx", ".ods"})) {
    throw InputError(path + " is a workbook; save its sheet as CSV");
  }
  if (has_extension(path, {".nc"})) {
    throw InputError(path + " is not NetCDF-4; nccopy -k nc4 converts the classic formats");
  }
  if (has_extension(path, {".h5", ".hdf5"})) throw InputError(path + " is not an HDF5 file");
  if (has_extension(path, {".npy"})) throw InputError(path + " does not begin like an .npy file");
}

/// The signature is at 0 or, after a user block such as MATLAB's, at a power of two from 512.
bool is_hdf5(const File& file, bool search) {
  const size_t end = search ? file.stamp().bytes : 1;
  for (size_t offset = 0; offset < end; offset = std::max<size_t>(512, 2 * offset)) {
    if (file.read_text(offset, 8) == "\x89HDF\r\n\x1a\n") return true;
  }
  return false;
}

bool is_delimited(const File& file, const RawLayout& layout) {
  if (has_extension(file.name(), {".csv", ".tsv", ".tab", ".txt"})) return true;
  if (has_extension(file.name(), {".bin", ".raw"})) return false;
  if (layout.dtype) return layout.text.delimiter.has_value();
  const std::string head = file.read_text(0, 4 * kib);
  return head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff") ||
         std::none_of(head.begin(), head.end(),
                      [](char byte) { return static_cast<unsigned char>(byte) < '\t'; });
}

}  // namespace

std::pair<std::string, std::string> split_dataset(const std::string& name) {
  std::error_code ignored;
  size_t colon = name.rfind(":/");
  if (colon == std::string::npos) {
    colon = name.rfind(':');
    if (!has_extension(name.substr(0, colon), {".h5", ".hdf5", ".nc"})) colon = std::string::npos;
  }
  if (colon == std::string::npos || std::filesystem::exists(name, ignored)) return {name, ""};
  return {name.substr(0, colon), name.substr(colon + 1)};
}

ArrayFile describe_file(const std::string& name, const RawLayout& layout) {
  const auto [path, dataset] = split_dataset(name);
  const File file = File::open(path);
  ArrayFile array;
  if (is_hdf5(file, !dataset.empty() || has_extension(path, {".h5", ".hdf5", ".mat"}))) {
    array = describe_hdf5(file, dataset);
  } else if (dataset.empty() && is_npy(file)) {
    array = describe_npy(file);
  } else {
    refuse_other_formats(path);
    if (!dataset.empty()) throw InputError(path + " is not an HDF5 file");
    const bool hex =
        layout.text_is_hex && (!layout.dtype || has_extension(path, {".txt", ".hex", ".csv"}));
    if (!hex && is_delimited(file, layout)) return describe_delimited(file, layout);
    array = hex ? describe_hex(file) : describe_raw(file, layout);
  }
  pick_columns(array, layout.columns);
  return array;
}

}  // namespace gpubatch::io
