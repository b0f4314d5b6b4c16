#include "io/formats/vectors.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "io/formats/byte_cursor.hpp"
#include "io/formats/plain.hpp"

namespace gpubatch::io {
namespace {

bool is_vector_file(const SourceFile& source) {
  const auto format = vector_format(source.extension);
  const ReadOptions& options = source.options;
  if (!format || !options.dtype) return format.has_value();
  // Options that allow for the lengths describe the file as raw binary.
  const size_t first_word = source.head.size() < 4 ? 0 : ByteCursor(source, 0).little_endian(4);
  const bool counts_lengths =
      format->rows_tell_length && options.shape &&
      options.shape->columns() * size_of(*options.dtype) == 4 + first_word * size_of(format->dtype);
  return options.offset == 0 && !counts_lengths;
}

ArrayFile describe_vectors(const SourceFile& source) {
  const VectorFormat format = vector_format(source.extension).value();
  const size_t size = size_of(format.dtype);
  ByteCursor cursor(source, 0);
  const size_t bytes = cursor.left();
  if (format.rows_tell_length) {
    const size_t columns = cursor.little_endian(4);
    const size_t pitch = 4 + columns * size;
    if (bytes % pitch != 0) {
      throw InputError(
          fmt::format("{} holds {} bytes, which is no whole number of vectors of {} {}",
                      source.path, bytes, columns, name_of(format.dtype)));
    }
    return plain_array(source, format.dtype, Shape({bytes / pitch, columns}),
                       {.offset = 4, .row_pitch = pitch, .rows_tell_length = true});
  }
  const size_t rows = cursor.little_endian(4);
  const size_t columns = cursor.little_endian(4);
  const Uint128 needed = Uint128{rows} * columns * size;
  // Ground truth has its distances after its indices.
  if (cursor.left() != needed && !(format.dtype == DType::int32 && cursor.left() == 2 * needed)) {
    throw InputError(fmt::format("{} holds {} bytes, but its header, {}x{} of {}, needs {}",
                                 source.path, bytes, rows, columns, name_of(format.dtype),
                                 needed + 8));
  }
  return plain_array(source, format.dtype, Shape({rows, columns}), {8});
}

}  // namespace

std::optional<VectorFormat> vector_format(std::string_view extension) {
  for (const VectorFormat format : {VectorFormat{".fvecs", DType::float32, true},
                                    {".ivecs", DType::int32, true},
                                    {".bvecs", DType::uint8, true},
                                    {".fbin", DType::float32, false},
                                    {".f16bin", DType::float16, false},
                                    {".u8bin", DType::uint8, false},
                                    {".i8bin", DType::int8, false},
                                    {".ibin", DType::int32, false}}) {
    if (format.extension == extension) return format;
  }
  return std::nullopt;
}

const Format vectors_format{"vectors", is_vector_file, describe_vectors};

}  // namespace gpubatch::io
