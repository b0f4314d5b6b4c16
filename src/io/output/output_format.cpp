#include "io/output/output_format.hpp"

#include <fmt/format.h>

#include <cstring>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "core/text.hpp"
#include "io/formats/npy.hpp"
#include "io/formats/parquet_module.hpp"
#include "io/formats/safetensors.hpp"
#include "io/formats/vectors.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {
namespace {

std::string as_int32(size_t number) {
  const auto word = narrow<std::int32_t>(number);
  return {reinterpret_cast<const char*>(&word), sizeof(word)};
}

void write_vectors(const Writing& writing) {
  const size_t columns = writing.array.shape().columns();
  const size_t row_bytes = columns * size_of(writing.array.dtype());
  const std::string length = as_int32(columns);
  const size_t pitch = length.size() + row_bytes;
  for_each_block(writing, columns, [&](Range elements, std::span<std::byte> values) {
    const size_t rows = elements.count / columns;
    std::vector<std::byte> bytes(rows * pitch);
    copy_runs(reinterpret_cast<const std::byte*>(length.data()), 0, bytes.data(), pitch, rows,
              length.size());
    copy_runs(values.data(), row_bytes, &bytes[length.size()], pitch, rows, row_bytes);
    writing.file.write(elements.first / columns * pitch, bytes);
  });
}

}  // namespace

OutputFormat::OutputFormat(const std::filesystem::path& path, DType dtype, const Shape& shape,
                           std::optional<DType> wanted)
    : extension_(to_lower(path.extension().string())),
      dtype_(wanted.value_or(dtype)),
      shape_(shape) {
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("cannot write {}: {}", path.string(), why));
  };
  if (const auto vectors = vector_format(extension_)) {
    dtype_ = vectors->dtype;
    if (shape.columns() > INT32_MAX || (shape.rows() > INT32_MAX && !vectors->rows_tell_length)) {
      refuse(fmt::format("its header cannot hold the shape {}", to_string(shape)));
    }
  } else if (extension_ == ".nc") {
    if (size_of(dtype_) == 2 && is_float(dtype_)) dtype_ = DType::float32;
  } else if (extension_ == ".parquet" || extension_ == ".npy") {
    if (extension_ == ".parquet") parquet_module::load(path.string());
    if (dtype_ == DType::bfloat16)
      refuse("it has no bfloat16; give --output-dtype float32, or name it .safetensors");
  } else if (extension_ != ".csv" && extension_ != ".bin" && extension_ != ".safetensors") {
    refuse(
        "its name must end in .npy, .csv or .bin; in .nc, .parquet or .safetensors; or as a file "
        "of vectors does, such as .fvecs or .fbin");
  }
  if (wanted && wanted != dtype_)
    refuse(fmt::format("it holds {}, and --output-dtype is {}", name_of(dtype_), name_of(*wanted)));
}

size_t OutputFormat::bytes() const {
  // Text needs at the least a digit and a comma for each value.
  return shape_.elements() * (extension_ == ".csv" ? 2 : size_of(dtype_));
}

std::optional<std::string> OutputFormat::header(const Labels& labels) const {
  if (extension_ == ".bin") return "";
  if (extension_ == ".npy") return npy_header(dtype_, shape_);
  if (extension_ == ".safetensors")
    return safetensors_header(labels.name.empty() ? "values" : labels.name, dtype_, shape_);
  const auto vectors = vector_format(extension_);
  if (vectors && !vectors->rows_tell_length)
    return as_int32(shape_.rows()) + as_int32(shape_.columns());
  return std::nullopt;
}

void OutputFormat::write(const Writing& writing) const {
  if (extension_ == ".csv") return write_csv(writing);
  if (extension_ == ".nc") return write_netcdf(writing);
  if (extension_ == ".parquet") return write_parquet(writing);
  const auto first = header(writing.labels);
  if (!first) return write_vectors(writing);
  writing.file.write_text(0, *first);
  for_each_block(writing, 1, [&](Range elements, std::span<std::byte> values) {
    writing.file.write(first->size() + elements.first * size_of(dtype_), values);
  });
}

void for_each_block(const Writing& writing, size_t multiple,
                    const std::function<void(Range, std::span<std::byte>)>& use) {
  const Array& array = writing.array;
  const Split blocks{{0, array.shape().elements()}, round_up(32 * kib, multiple)};
  writing.threads.for_each(blocks.parts(), [&](size_t i, size_t) {
    std::vector<std::byte> values(blocks[i].count * size_of(array.dtype()));
    array.read(blocks[i], values.data());
    use(blocks[i], values);
  });
}

}  // namespace gpubatch::io
