#include "io/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "core/error.hpp"
#include "core/units.hpp"

namespace gpubatch::io {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr size_t max_header_bytes = 64 * kib;

/// The few Python literals that a header is made of.
class HeaderScanner {
 public:
  explicit HeaderScanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail();
  }

  std::string_view string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = take(rest_.find(quote));
    expect(quote);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  std::vector<size_t> tuple() {
    std::vector<size_t> numbers;
    expect("(");
    each_until(")", [&] {
      skip_spaces();
      const std::string_view digits = take(rest_.find_first_not_of("0123456789"));
      if (digits.empty()) fail();
      numbers.push_back(parse_count(digits));
      accept("L");  // Python 2
    });
    return numbers;
  }

  /// Reads items with commas between them, and perhaps one after.
  template <class ReadItem>
  void each_until(std::string_view closing, const ReadItem& read_item) {
    while (!accept(closing)) {
      read_item();
      if (accept(",")) continue;
      expect(closing);
      return;
    }
  }

  [[noreturn]] static void fail() { throw InputError("its .npy header is damaged"); }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_spaces() { take(rest_.find_first_not_of(" \t\r\n")); }

  std::string_view rest_;
};

std::string type_code(DType dtype) { return fmt::format("{}{}", kind_of(dtype), size_of(dtype)); }

std::string_view unsupported_kind(char kind) {
  switch (kind) {
    case 'O': return "pickled Python objects";
    case 'c': return "complex numbers";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates or times";
    default: return "an unsupported type";
  }
}

void read_element_type(HeaderScanner& scanner, ArrayFile& array) {
  if (scanner.accept("[")) throw InputError("it holds a structured type; save one field of it");
  std::string_view code = scanner.string();
  array.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (int index = 0; index <= static_cast<int>(DType::float64); ++index) {
    array.dtype = static_cast<DType>(index);
    if (code == type_code(array.dtype)) return;
  }
  if (code.empty()) HeaderScanner::fail();
  throw InputError(fmt::format("it holds {} ('{}'), not bool, integers or float16, 32 or 64",
                               unsupported_kind(code.front()), code));
}

void parse_header(std::string_view header, ArrayFile& array) {
  HeaderScanner scanner(header);
  std::set<std::string_view> keys;
  scanner.expect("{");
  scanner.each_until("}", [&] {
    const std::string_view key = scanner.string();
    scanner.expect(":");
    keys.insert(key);
    if (key == "descr") {
      read_element_type(scanner, array);
    } else if (key == "fortran_order") {
      array.fortran_order = scanner.boolean();
    } else if (key == "shape") {
      array.shape = Shape(scanner.tuple());
    } else {
      HeaderScanner::fail();
    }
  });
  if (keys.size() != 3) HeaderScanner::fail();
}

void read_header(const File& file, ArrayFile& array) {
  const std::string preamble = file.read_text(npy_magic.size(), 6);
  if (preamble.size() < 6) throw InputError("it ends inside its .npy header");
  const int major = static_cast<unsigned char>(preamble[0]);
  if (major < 1 || major > 3) throw InputError(fmt::format("unknown .npy version {}", major));

  const size_t length_bytes = major == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, &preamble[2], length_bytes);
  if (length > max_header_bytes) {
    throw InputError(
        fmt::format("its .npy header has {} bytes; the limit is {}", length, max_header_bytes));
  }
  const size_t start = npy_magic.size() + 2 + length_bytes;
  array.offset = start + length;
  if (array.offset > array.stamp.bytes) throw InputError("it ends inside its .npy header");
  parse_header(file.read_text(start, length), array);
}

}  // namespace

bool is_npy(const File& file) { return file.read_text(0, npy_magic.size()) == npy_magic; }

ArrayFile describe_npy(const File& file) {
  ArrayFile array;
  array.path = file.name();
  array.stamp = file.stamp();
  try {
    read_header(file, array);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", file.name(), error.what()));
  }
  const size_t needed = array.offset + array.shape.elements() * size_of(array.dtype);
  if (array.stamp.bytes != needed) {
    throw InputError(fmt::format("{} holds {} bytes, but its header, {} of {}, needs {}",
                                 file.name(), array.stamp.bytes, to_string(array.shape),
                                 name_of(array.dtype), needed));
  }
  return array;
}

std::string npy_header(DType dtype, const Shape& shape) {
  constexpr size_t preamble_bytes = npy_magic.size() + 4;
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(dtype) == 1 ? '|' : '<', type_code(dtype), fmt::join(shape.axes(), ", "),
                  shape.axes().size() == 1 ? "," : "");
  const size_t length = round_up(preamble_bytes + header.size() + 1, 64) - preamble_bytes;
  if (length >= max_header_bytes) throw InputError("the shape has too many axes for an .npy file");
  header.resize(length - 1, ' ');
  return std::string(npy_magic) + '\1' + '\0' + static_cast<char>(length % 256) +
         static_cast<char>(length / 256) + header + '\n';
}

}  // namespace gpubatch::io
