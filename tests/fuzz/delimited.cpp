#include "io/delimited.hpp"

#include "fuzz/fuzz.hpp"

/// The first line is --columns, the next two bytes choose the other options, and the rest is the
/// file.
void gpubatch::fuzz::parse(std::string_view bytes) {
  const size_t end = bytes.find('\n');
  if (end == std::string_view::npos || bytes.size() < end + 3) return;
  const auto choices = static_cast<unsigned char>(bytes[end + 1]);
  const auto type = static_cast<unsigned char>(bytes[end + 2]);
  io::ReadOptions layout;
  layout.columns = bytes.substr(0, end);
  if (choices & 1U) layout.text.delimiter = ",;\t "[type / 64];
  if (choices & 2U) layout.text.decimal = choices & 4U ? ',' : '.';
  if (choices & 8U) layout.text.header = (choices & 16U) != 0;
  if (choices & 128U) layout.text.skip_rows = 1;
  if (type % 32 <= static_cast<int>(DType::float64)) layout.dtype = static_cast<DType>(type % 32);

  const File file = file_of(bytes.substr(end + 3));
  read_both_ways(io::describe_delimited(file, layout), file);
}
