#include "io/input_options.hpp"

#include <fmt/format.h>

#include "core/cores.hpp"
#include "core/encoding.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::io {
namespace {

char parse_delimiter(const std::string& text) {
  const std::map<std::string, char> named{
      {"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"\\t", '\t'}, {"space", ' '}};
  if (named.contains(text)) return named.at(text);
  if (text.size() == 1 && std::string_view(",;\t |:").find(text[0]) != std::string_view::npos)
    return text[0];
  throw InputError(fmt::format("'{}' is not comma, semicolon, tab, space, | or :", text));
}

char parse_decimal(const std::string& text) {
  if (text == "point" || text == ".") return '.';
  if (text == "comma" || text == ",") return ',';
  throw InputError(fmt::format("'{}' is not point or comma", text));
}

std::optional<bool> yes_or_no(const Options& options, const std::string& name) {
  if (!options.has(name)) return std::nullopt;
  // A job file's `header: yes` may arrive as true.
  const std::string answer = options.choice(name, {"yes", "no", "true", "false"});
  return answer == "yes" || answer == "true";
}

TextOptions text_options(const Options& options) {
  TextOptions text;
  if (options.has("delimiter")) text.delimiter = options.parsed("delimiter", parse_delimiter);
  if (options.has("decimal")) text.decimal = options.parsed("decimal", parse_decimal);
  text.header = yes_or_no(options, "header");
  text.comments = yes_or_no(options, "comments");
  if (options.has("skip-rows")) text.skip_rows = options.count("skip-rows");
  if (options.has("skip-footer")) text.skip_footer = options.count("skip-footer");
  if (options.has("empty-rows"))
    text.keep_empty_rows = options.choice("empty-rows", {"keep", "skip"}) == "keep";
  if (options.has("totals"))
    text.keep_totals = options.choice("totals", {"keep", "skip"}) == "keep";
  return text;
}

/// One list serves every array; with several arrays, semicolons may divide a list for each.
std::string columns_of(const Options& options, size_t array, size_t arrays) {
  std::string text = options.text("columns");
  if (options.has("columns") && text.empty()) throw InputError("--columns: the list is empty");
  const auto lists = split(text, ';');
  if (lists.size() < 2 || lists.size() > arrays) return text;
  return array < lists.size() ? std::string(lists[array]) : "";
}

}  // namespace

OptionGroup input_options() {
  return {
      "Inputs (with commas, --dtype, --shape, --offset and --encoding take a value for each array)",
      {{"columns", "LIST", "use only these, by name or by number from 0: 0-3,7,height"},
       {"dtype", "TYPE",
        "of raw binary or text: bool, int8 to int64, uint8 to uint64, float16 to float64, "
        "bfloat16"},
       {"shape", "RxC", "of raw binary: rows and columns; R may be -1; without it, a vector"},
       {"offset", "BYTES", "of raw binary: bytes to skip at the start of each file"},
       {"raw", "", "read a file with a --dtype as raw binary, whatever it looks like"},
       {"sparse-values", "", "allow reading just the stored values of a sparse matrix"},
       {"missing", "MARK,...", "further values or words that stand for a missing value"},
       {"stack", "", "make each file one row"},
       {"order", "natural|given|text",
        "of an array's files: part2 before part10, as given, or as pandas sorts them (default: by "
        "time, or else as given)"},
       {"ignore-labels", "",
        "combine arrays by position, whatever their names, coordinates and units"},
       {"encoding", "NAME", "of text: such as cp1252 (default: its byte order mark's, or UTF-8)"},
       {"delimiter", "NAME", "of text: comma, semicolon, tab or space (default: detected)"},
       {"decimal", "point|comma", "of text: the decimal mark (default: detected)"},
       {"header", "yes|no", "of text: whether the first row holds names (default: detected)"},
       {"skip-rows", "N", "of text: lines to pass over at the start of each file"},
       {"skip-footer", "N", "of text: rows to leave out at the end of each file"},
       {"totals", "keep|skip", "of text: whether rows labelled Total, Mean or the like are data"},
       {"hex-order", "number|bytes", "of hex text: a number, or bytes as bytes.hex() writes them"},
       {"comments", "yes|no",
        "of text: whether lines that begin with #, % or // are comments (default: detected)"},
       {"empty-rows", "keep|skip",
        "of text: whether empty rows are missing values (default: detected)"}}};
}

bool has_own_columns(const Options& options, size_t array, size_t arrays) {
  return !columns_of(options, array, arrays).empty() &&
         columns_of(options, array, arrays) != options.text("columns");
}

ReadOptions read_options(const Options& options, size_t array, size_t arrays) {
  ReadOptions layout;
  layout.columns = columns_of(options, array, arrays);
  layout.text = text_options(options);
  const std::string marks = options.text("missing");
  for (const std::string_view mark : split(marks, ',')) {
    if (!mark.empty()) layout.missing.emplace_back(mark);
  }
  layout.sparse_values = options.has("sparse-values");
  layout.hex_is_bytes =
      options.has("hex-order") && options.choice("hex-order", {"number", "bytes"}) == "bytes";
  layout.stack = options.has("stack");
  if (options.has("order")) {
    const std::string order = options.choice("order", {"natural", "given", "text"});
    layout.order = order == "natural" ? FileOrder::natural
                   : order == "text"  ? FileOrder::text
                                      : FileOrder::given;
  }
  layout.ignore_labels = options.has("ignore-labels");
  layout.wants_row_names = arrays > 1 && !layout.ignore_labels;
  options.require_companion("raw", "dtype");
  layout.threads = options.has("threads") ? options.count("threads", 1) : allowed_cores().size();
  if (options.has("memory")) layout.memory = options.parsed("memory", parse_size);
  const auto read_option = [&](const std::string& name, const auto& read_value) {
    options.parsed(name, [&](std::string_view text) {
      const auto values = split(text, ',');
      if (values.size() != 1 && values.size() != arrays) {
        throw InputError(fmt::format("'{}' has {} values for {}", text, values.size(),
                                     counted(arrays, "array")));
      }
      const std::string_view value = values[values.size() == 1 ? 0 : array];
      if (!value.empty()) read_value(value);
    });
  };
  read_option("dtype", [&](std::string_view text) { layout.dtype = parse_dtype(text); });
  read_option("offset", [&](std::string_view text) { layout.offset = parse_size(text); });
  read_option("encoding", [&](std::string_view name) {
    layout.encoding = name;
    to_utf8("", layout.encoding);  // An unknown name is refused even if no file is text.
  });
  read_option("shape", [&](std::string_view text) {
    layout.rows_from_size = text == "-1" || text.starts_with("-1x");
    layout.shape = parse_shape(text.substr(layout.rows_from_size ? 1 : 0));
  });
  layout.raw = options.has("raw") && layout.dtype;
  return layout;
}

}  // namespace gpubatch::io
