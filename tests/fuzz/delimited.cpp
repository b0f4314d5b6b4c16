#include "fuzz/reading.hpp"

/// The first line is --columns, the next two bytes choose the other options, and the rest is the
/// file.
void gpubatch::fuzz::parse(std::string_view bytes) {
  const size_t end = bytes.find('\n');
  if (end == std::string_view::npos || bytes.size() < end + 3) return;
  const auto choices = static_cast<unsigned char>(bytes[end + 1]);
  const auto type = static_cast<unsigned char>(bytes[end + 2]);
  io::ReadOptions options;
  options.columns = bytes.substr(0, end);
  options.wants_row_names = true;
  if (choices & 1U) options.text.delimiter = ",;\t "[type / 64];
  if (choices & 2U) options.text.decimal = choices & 4U ? ',' : '.';
  if (choices & 8U) options.text.header = (choices & 16U) != 0;
  if (choices & 64U) options.text.keep_empty_rows = options.text.comments = (choices & 4U) != 0;
  if (choices & 128U) options.text.skip_footer = options.text.skip_rows = 1;
  if (type % 32 < all_dtypes().size()) options.dtype = all_dtypes()[type % 32];
  if (choices & 32U) options.text.keep_totals = false;
  if (type % 32 == 30) options.missing = {"-", "2"};
  options.allows_text = type % 32 == 31;

  write_file("input.csv", bytes.substr(end + 3));
  read_input("input.csv", options);
}
