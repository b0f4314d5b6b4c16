#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/file.hpp"
#include "core/shape.hpp"
#include "gpubatch/dtype.hpp"
#include "io/text_format.hpp"

namespace gpubatch::io {

enum class Storage { binary, hex, text, hdf5 };

/// Where and how one file holds an array: all that is needed to read any part of it.
struct ArrayFile {
  std::string path;
  FileStamp stamp;
  DType dtype = DType::float64;
  Shape shape;  ///< after --columns
  size_t offset = 0;
  bool big_endian = false;
  bool fortran_order = false;
  size_t hex_line_bytes = 0;  ///< of hex text
  bool raw = false;           ///< described by the user, not by itself
  Storage storage = Storage::binary;
  Shape stored_shape{};              ///< before --columns
  std::vector<Range> picked{};       ///< runs of stored columns; none stands for all
  std::vector<std::string> names{};  ///< of the columns, in UTF-8, if there is a header
  TextFormat text{};
  std::string dataset{};  ///< within an HDF5 file
};

/// What the user says of how to read the files of one array.
struct RawLayout {
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  bool rows_from_size = false;  ///< the shape began with -1
  size_t offset = 0;
  bool text_is_hex = false;
  std::string columns{};  ///< as for --columns
  TextOptions text{};
  size_t threads = 1;  ///< for finding the rows of text
};

/// "a.h5:/x" as "a.h5" and "/x". Any other name, and that of a file that exists, has no dataset.
std::pair<std::string, std::string> split_dataset(const std::string& name);

/// Recognises the format of FILE or FILE:/DATASET, and checks its size against its shape.
ArrayFile describe_file(const std::string& name, const RawLayout& layout);

}  // namespace gpubatch::io
