#include "io/output/output_format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "core/text.hpp"
#include "io/footprint.hpp"
#include "io/formats/npy.hpp"
#include "io/formats/parquet_module.hpp"
#include "io/formats/safetensors.hpp"
#include "io/formats/vectors.hpp"

namespace gpubatch::io {
namespace {

std::string as_int32(size_t number) {
  const auto word = narrow<std::int32_t>(number);
  return {reinterpret_cast<const char*>(&word), sizeof(word)};
}

void write_vectors(const Writing& writing) {
  const size_t columns = writing.array.shape().columns();
  const size_t size = size_of(writing.array.dtype());
  const std::string length = as_int32(columns);
  // A block need not hold whole rows, which may be long.
  for_each_block(writing, 1, [&](Range elements, std::span<std::byte> values) {
    std::string bytes;
    for (size_t next = elements.first; next < elements.end();) {
      const size_t count = std::min(columns - next % columns, elements.end() - next);
      if (next % columns == 0) bytes += length;
      bytes.append(reinterpret_cast<const char*>(&values[(next - elements.first) * size]),
                   count * size);
      next += count;
    }
    writing.file.write_text(
        elements.first * size + ceil_div(elements.first, columns) * length.size(), bytes);
  });
}

std::string suffix_of(const std::filesystem::path& path) {
  return to_lower(path.extension().string());
}

/// The type that NumPy would join the fields in.
DType common_type_of(const Fields& fields, DType dtype) {
  if (!fields.are_mixed()) return dtype;
  dtype = fields.list[0].dtype;
  for (const Field& field : fields.list) dtype = common_type(dtype, field.dtype);
  return dtype;
}

/// NetCDF has no floats of 16 bits.
DType netcdf_dtype(DType dtype) {
  return is_float(dtype) ? common_type(dtype, DType::float32) : dtype;
}

}  // namespace

bool keeps_fields_apart(const std::filesystem::path& path) {
  const std::string extension = suffix_of(path);
  return extension == ".csv" || extension == ".parquet" || extension == ".nc";
}

OutputFormat::OutputFormat(const std::filesystem::path& path, DType dtype, const Shape& shape,
                           std::optional<DType> wanted, const Fields& fields)
    : extension_(suffix_of(path)),
      dtype_(wanted.value_or(common_type_of(fields, dtype))),
      shape_(shape),
      may_round_(wanted.has_value()) {
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("cannot write {}: {}", path.string(), why));
  };
  if (const auto vectors = vector_format(extension_)) {
    dtype_ = vectors->dtype;
    if (shape.columns() > INT32_MAX || (shape.rows() > INT32_MAX && !vectors->rows_tell_length)) {
      refuse(fmt::format("its header cannot hold the shape {}", to_string(shape)));
    }
  } else if (extension_ == ".nc") {
    dtype_ = netcdf_dtype(dtype_);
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

  if (!keeps_fields_apart(path) || (extension_ == ".nc" && !fields.are_variables)) return;
  fields_ = fields;
  for (Field& field : fields_.list) {
    if (wanted) field = {*wanted, field.attributes};
    if (extension_ == ".nc") field.dtype = netcdf_dtype(field.dtype);
  }
  if (fields_.are_mixed()) dtype_ = DType::float64;
}

size_t OutputFormat::bytes() const {
  // Text needs at the least a digit and a comma for each value.
  return shape_.elements() * (extension_ == ".csv" ? 2 : size_of(dtype_));
}

size_t OutputFormat::writer_bytes(const Labels& labels, size_t buffer_bytes) const {
  if (extension_ == ".nc") return netcdf_writer_bytes(labels);
  if (extension_ != ".csv" && extension_ != ".parquet") return 0;
  // A table's names are copied, checked for repeats in a set, and spelt in its header.
  const bool has_names = !labels.columns.empty() || !fields_.list.empty() ||
                         (labels.axes.size() > 1 && !labels.axes.back().texts.empty());
  const size_t names = has_names ? 128 * shape_.columns() + 4 * footprint_of(labels.columns) : 0;
  if (extension_ == ".csv") return names;
  return names + parquet_writer_bytes(shape_, size_of(dtype_), labels, buffer_bytes);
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

std::string OutputFormat::lost_labels(const Labels& labels) const {
  if (extension_ == ".nc") {
    const std::set<std::string> names = omitted_coordinates(labels);
    return names.empty() ? "" : fmt::format("the coordinates {}", fmt::join(names, ", "));
  }
  if ((extension_ != ".csv" && extension_ != ".parquet") || labels.axes.empty()) return "";
  const Axis& rows = labels.axes[0];
  if (!labels.rows.empty() || shape_.axes().empty() || rows.length != shape_.rows()) return "";
  if (!rows.numbers.empty()) return "the coordinates " + rows.name;
  return !rows.texts.empty() && shape_.axes().size() > 1 ? "the names of the rows" : "";
}

bool OutputFormat::write(const Writing& writing) {
  if (extension_ == ".nc") {
    const std::vector<DType> needed = write_netcdf(writing);
    bool suffice = true;
    for (size_t i = 0; i < needed.size(); ++i) suffice &= needed[i] == writing.dtype_at(i);
    for (size_t i = 0; i < fields_.list.size(); ++i) fields_.list[i].dtype = needed[i];
    dtype_ = fields_.are_mixed() ? DType::float64 : needed[0];
    return suffice;
  }
  if (extension_ == ".csv") {
    write_csv(writing);
  } else if (extension_ == ".parquet") {
    write_parquet(writing);
  } else if (const auto first = header(writing.labels)) {
    writing.file.write_text(0, *first);
    for_each_block(writing, 1, [&](Range elements, std::span<std::byte> values) {
      writing.file.write(first->size() + elements.first * size_of(dtype_), values);
    });
  } else {
    write_vectors(writing);
  }
  return true;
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
