#include "io/formats/plain.hpp"

#include <fmt/format.h>

#include <cstring>

#include "core/error.hpp"
#include "io/pack.hpp"

namespace gpubatch::io {

GPUBATCH_PACKED(PlainLayout, it.offset, it.big_endian, it.fortran_order, it.row_pitch,
                it.rows_tell_length)

namespace {

class PlainReader final : public Reader {
 public:
  PlainReader(const Opening& opening, const PlainLayout& layout)
      : Reader(opening.array.stored_dtype, opening.array.stored_shape.columns()),
        file_(opening.file),
        layout_(layout) {}

  void read(Range elements, std::byte* to) const override {
    const size_t size = size_of(dtype());
    if (layout_.row_pitch == 0) {
      file_->read(layout_.offset + elements.first * size, {to, elements.count * size});
    } else {
      Reader::read(elements, to);
    }
    if (layout_.big_endian && layout_.row_pitch == 0) swap_bytes(to, elements.count, size);
  }

  void read_tile(Range rows, Range columns, std::byte* to) const override {
    if (layout_.row_pitch == 0) return Reader::read_tile(rows, columns, to);
    const size_t size = size_of(dtype());
    const size_t run_bytes = columns.count * size;
    const size_t pitch = layout_.row_pitch;
    const size_t lead = layout_.rows_tell_length && columns.first == 0 ? sizeof(std::int32_t) : 0;
    const Split blocks{rows, pitch - run_bytes > 8 * kib ? 1 : ceil_div(128 * kib, pitch)};
    const auto bytes_of = [&](size_t count) { return lead + (count - 1) * pitch + run_bytes; };
    thread_local std::vector<std::byte> block;
    for (size_t i = 0; i < blocks.parts(); ++i) {
      const Range part = blocks[i];
      const size_t offset = layout_.offset + part.first * pitch + columns.first * size - lead;
      std::byte* target = to + (part.first - rows.first) * run_bytes;
      block.resize(std::max(block.size(), part.count == 1 ? lead : bytes_of(part.count)));
      if (part.count == 1) {
        file_->read(offset, std::span(block).first(lead));
        file_->read(offset + lead, {target, run_bytes});
      } else {
        file_->read(offset, std::span(block).first(bytes_of(part.count)));
        copy_runs(&block[lead], pitch, target, run_bytes, part.count, run_bytes);
      }
      for (size_t row = 0; lead > 0 && row < part.count; ++row) {
        require_length(part.first + row, &block[row * pitch]);
      }
    }
    if (layout_.big_endian) swap_bytes(to, rows.count * columns.count, size);
  }

 private:
  void require_length(size_t row, const std::byte* told) const {
    std::uint32_t length = 0;
    std::memcpy(&length, told, sizeof(length));
    if (length == width()) return;
    throw InputError(fmt::format("{} is damaged: vector {} has the length {}, and the first has {}",
                                 file_->name(), row, length, width()));
  }

  std::shared_ptr<const File> file_;
  PlainLayout layout_;
};

/// A file of bare little-endian numbers in row order. Its size must match the options exactly.
ArrayFile describe_raw(const SourceFile& source) {
  const File& file = *source.file;
  const ReadOptions& options = source.options;
  if (!options.dtype) {
    throw InputError(fmt::format(
        "{} is in no format that gpubatch knows; if it is raw binary, give --dtype and --shape, "
        "and if it is UTF-16 text, --encoding",
        file.name()));
  }
  const DType dtype = *options.dtype;
  Shape shape = options.shape.value_or(Shape());
  if (options.offset > file.stamp().bytes) {
    throw InputError(fmt::format("{} holds {} bytes, fewer than --offset {}", file.name(),
                                 file.stamp().bytes, options.offset));
  }
  const size_t bytes = file.stamp().bytes - options.offset;
  const size_t row_bytes = shape.columns() * size_of(dtype);
  const std::string holds =
      fmt::format("{} holds {} bytes{}", file.name(), bytes,
                  options.offset > 0 ? fmt::format(" after --offset {}", options.offset) : "");

  if (options.shape && !options.rows_from_size) {
    if (bytes != shape.rows() * row_bytes) {
      throw InputError(fmt::format("{}, but --shape {} of {} needs {}", holds, to_string(shape),
                                   name_of(dtype), shape.rows() * row_bytes));
    }
  } else if (row_bytes == 0 || bytes % row_bytes != 0) {
    throw InputError(fmt::format("{}, which is no whole number of rows of {} {} ({} bytes each)",
                                 holds, shape.columns(), name_of(dtype), row_bytes));
  } else {
    shape = shape.with_rows(bytes / row_bytes);
  }
  ArrayFile array = plain_array(source, dtype, shape, {options.offset});
  array.raw = true;
  return array;
}

std::unique_ptr<Reader> open_plain(const Opening& opening) {
  const auto layout = unpack<PlainLayout>(opening.array.details);
  if (layout.fortran_order) return open_fortran_order(opening, layout);
  return std::make_unique<PlainReader>(opening, layout);
}

}  // namespace

ArrayFile plain_array(const SourceFile& source, DType dtype, const Shape& shape,
                      const PlainLayout& layout) {
  ArrayFile array = source.array(plain_format.name, dtype, shape);
  PlainLayout stored = layout;
  stored.fortran_order &= shape.columns() > 1 && shape.elements() > 0;
  if (stored.fortran_order) array.chunks = fortran_sizes(array);
  array.details = pack(stored);
  return array;
}

const Format plain_format{"plain", [](const SourceFile&) { return true; }, describe_raw,
                          open_plain};

}  // namespace gpubatch::io
