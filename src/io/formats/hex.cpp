// Text with one hexadecimal number of a fixed length on each line, as rows of uint8. A row is the
// number's bytes from the lowest up, so 16 digits read like the uint64 of that value. With
// --hex-order bytes, it is the bytes as they are written.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "io/format.hpp"
#include "io/pack.hpp"

namespace gpubatch::io {
namespace {

constexpr size_t longest_hex_line = 32 * kib;
constexpr std::uint8_t not_hex = 0xff;

constexpr std::array<std::uint8_t, 256> hex_values = [] {
  std::array<std::uint8_t, 256> values{};
  values.fill(not_hex);
  for (std::uint8_t value = 0; value < 16; ++value) {
    values[static_cast<unsigned char>("0123456789abcdef"[value])] = value;
    values[static_cast<unsigned char>("0123456789ABCDEF"[value])] = value;
  }
  return values;
}();

unsigned hex_value(char digit) { return hex_values[static_cast<unsigned char>(digit)]; }

/// A line without its "0x" and its ending.
std::string_view digits_of(std::string_view line) {
  if (line.starts_with("0x") || line.starts_with("0X")) line.remove_prefix(2);
  while (!line.empty() && (line.back() == '\n' || line.back() == '\r' || line.back() == ' ' ||
                           line.back() == '\t')) {
    line.remove_suffix(1);
  }
  return line;
}

class HexReader final : public Reader {
 public:
  /// `first_line` is where it is in the file, with its ending.
  HexReader(std::shared_ptr<const File> file, const Shape& shape, Range first_line, bool is_bytes)
      : Reader(DType::uint8, shape.columns()),
        file_(std::move(file)),
        rows_(shape.rows()),
        first_line_(first_line),
        is_bytes_(is_bytes) {}

  void read_tile(Range rows, Range columns, std::byte* to) const override {
    const size_t stride = first_line_.count;
    const Split blocks{rows, ceil_div(64 * kib, stride)};
    for (size_t block = 0; block < blocks.parts(); ++block) {
      const Range part = blocks[block];
      const std::string text =
          file_->read_text(first_line_.first + part.first * stride, part.count * stride);
      for (size_t i = 0; i < part.count; ++i, to += columns.count) {
        decode(std::string_view(text).substr(std::min(i * stride, text.size()), stride),
               part.first + i, columns, to);
      }
    }
  }

 private:
  /// All lines have one length, so any can be found without reading the rest.
  void decode(std::string_view line, size_t row, Range columns, std::byte* to) const {
    const std::string_view digits = digits_of(line);
    bool is_sound = digits.size() == 2 * width() && (line.ends_with('\n') || row + 1 == rows_);
    for (size_t i = 0; i < columns.count && is_sound; ++i) {
      const size_t at = 2 * (is_bytes_ ? columns.first + i : width() - 1 - columns.first - i);
      const unsigned high = hex_value(digits[at]);
      const unsigned low = hex_value(digits[at + 1]);
      is_sound = (high | low) != not_hex;
      to[i] = static_cast<std::byte>(high << 4U | low);
    }
    if (is_sound) return;
    throw InputError(fmt::format(
        "{}:{}: expected {} hex digits, laid out as on line 1; pad shorter codes with zeros",
        file_->name(), row + 1, 2 * width()));
  }

  std::shared_ptr<const File> file_;
  size_t rows_;
  Range first_line_;
  bool is_bytes_;
};

ArrayFile describe_hex(const SourceFile& source) {
  const File& file = *source.file;
  const size_t size = file.stamp().bytes;
  const size_t offset = source.head.starts_with("\xef\xbb\xbf") ? 3 : 0;
  const std::string tail =
      file.read_text(size - std::min(size, longest_hex_line), longest_hex_line);
  const size_t end = size - tail.size() + (tail.find_last_not_of(" \t\r\n") + 1);
  if (end <= offset) throw InputError(file.name() + " holds no codes");

  const std::string head = file.read_text(offset, longest_hex_line);
  const std::string_view line =
      std::string_view(head).substr(0, std::min(head.find('\n'), head.size() - 1) + 1);
  const std::string_view digits = digits_of(line);
  const bool all_hex = std::ranges::none_of(digits, [](char c) { return hex_value(c) == not_hex; });
  if (all_hex && line.size() == longest_hex_line) {
    throw InputError(fmt::format("{}:1: the line is too long; it must be under {} characters",
                                 file.name(), longest_hex_line));
  }
  if (!all_hex || digits.empty() || digits.size() % 2 != 0) {
    throw InputError(
        fmt::format("{}:1: expected an even number of hex digits and nothing else{}", file.name(),
                    delimited_format.recognises(source) ? "" : "; for raw binary, give --dtype"));
  }
  const Shape shape({ceil_div(end - offset, line.size()), digits.size() / 2});
  const Range first_line{offset, line.size()};

  // A ragged file nearly always shows in its last line. Then read it all, to name the first bad
  // one.
  const HexReader reader(source.file, shape, first_line, source.options.hex_is_bytes);
  std::vector<std::byte> rows(std::max(64 * kib, shape.columns()));
  try {
    reader.read_tile({shape.rows() - 1, 1}, {0, shape.columns()}, rows.data());
  } catch (const InputError&) {
    const Split blocks{{0, shape.elements()}, rows.size()};
    for (size_t i = 0; i < blocks.parts(); ++i) reader.read(blocks[i], rows.data());
    throw;
  }
  ArrayFile array = source.array(hex_format.name, DType::uint8, shape);
  array.details = pack(std::pair(first_line, source.options.hex_is_bytes));
  return array;
}

bool is_hex(const SourceFile& source) {
  return source.options.text_is_hex &&
         (!source.options.dtype || source.is_named({".txt", ".hex", ".csv"}));
}

std::unique_ptr<Reader> open_hex(const Opening& opening) {
  const auto [first_line, is_bytes] = unpack<std::pair<Range, bool>>(opening.array.details);
  return std::make_unique<HexReader>(opening.file, opening.array.stored_shape, first_line,
                                     is_bytes);
}

}  // namespace

const Format hex_format{"hex", is_hex, describe_hex, open_hex};

}  // namespace gpubatch::io
