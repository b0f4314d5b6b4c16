#include "io/text/records.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <memory>

#include "core/error.hpp"
#include "core/units.hpp"
#include "io/text/cells.hpp"

namespace gpubatch::io {
namespace {

constexpr size_t text_block_units = 64 * kib;

size_t unit_bytes(const TextFormat& format) { return format.encoding == Encoding::bytes ? 1 : 2; }

void append_units(const File& file, const TextFormat& format, Range units, std::string& text) {
  const size_t old_size = text.size();
  text.resize(old_size + units.count * unit_bytes(format));
  const std::span added = std::span(text).subspan(old_size);
  file.read(units.first * unit_bytes(format), std::as_writable_bytes(added));
  if (format.encoding == Encoding::bytes) return;
  const size_t low = format.encoding == Encoding::utf16_little ? 0 : 1;
  for (size_t i = 0; i < units.count; ++i) {
    const unsigned unit = static_cast<unsigned char>(added[2 * i + low]) +
                          256U * static_cast<unsigned char>(added[2 * i + 1 - low]);
    constexpr unsigned minus_sign = 0x2212;
    added[i] = unit < 128 ? static_cast<char>(unit) : unit == minus_sign ? '-' : '?';
  }
  text.resize(old_size + units.count);
}

}  // namespace

std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw Error(fmt::format("cannot convert text from {}: {}", encoding, errno_text()));
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text(3 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  if (iconv(opened, &from, &unread, &to, &room) == static_cast<size_t>(-1)) return std::nullopt;
  text.resize(text.size() - room);
  return text;
}

size_t detect_encoding(const File& file, TextFormat& format) {
  const std::string head = file.read_text(0, 4);
  const bool marked = head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
  const auto zero_at = [&](size_t i) { return head.size() == 4 && head[i] == '\0'; };
  if (head.starts_with("\xff\xfe") || (zero_at(1) && zero_at(3))) {
    format.encoding = Encoding::utf16_little;
  } else if (marked || (zero_at(0) && zero_at(2))) {
    format.encoding = Encoding::utf16_big;
  }
  if (file.stamp().bytes % unit_bytes(format) != 0) {
    throw InputError(file.name() + " begins like UTF-16 text, but ends in half a character");
  }

  const size_t length = std::min(text_length(file, format), longest_text_line);
  const Split blocks{{0, length}, text_block_units};
  size_t returns = 0;
  size_t feeds = 0;
  for (size_t i = 0; i < blocks.parts() && feeds == 0 && returns < 2; ++i) {
    std::string text;
    append_units(file, format, blocks[i], text);
    if (i == 0 && text.find('\0') != std::string::npos) {
      throw InputError(file.name() + " is not text in UTF-8, UTF-16 or an 8-bit encoding");
    }
    returns += static_cast<size_t>(std::count(text.begin(), text.end(), '\r'));
    feeds += static_cast<size_t>(std::count(text.begin(), text.end(), '\n'));
  }
  // A file of bare returns may still have a few line feeds, within cells.
  if (returns > 2 * feeds + (feeds > 0 ? 2 : 0)) format.newline = '\r';
  return marked ? 1 : head.starts_with("\xef\xbb\xbf") ? 3 : 0;
}

size_t text_length(const File& file, const TextFormat& format) {
  return file.stamp().bytes / unit_bytes(format);
}

std::string decoded_text(const File& file, const TextFormat& format, Range units) {
  const size_t size = unit_bytes(format);
  const std::string bytes = file.read_text(units.first * size, units.count * size);
  auto text = to_utf8(bytes, format.encoding == Encoding::bytes       ? "UTF-8"
                             : format.encoding == Encoding::utf16_big ? "UTF-16BE"
                                                                      : "UTF-16LE");
  if (!text && size == 1) text = to_utf8(bytes, "WINDOWS-1252");
  if (text) return *text;
  throw InputError(
      place_in_text(file, format, units.first) +
      ": the text is not UTF-8, UTF-16 or Windows-1252; --skip-rows would pass over a header");
}

std::string place_in_text(const File& file, const TextFormat& format, size_t offset) {
  size_t line = 1;
  const Split blocks{{0, offset}, text_block_units};
  std::string text;
  for (size_t i = 0; i < blocks.parts(); ++i, text.clear()) {
    append_units(file, format, blocks[i], text);
    line += static_cast<size_t>(std::count(text.begin(), text.end(), format.newline));
  }
  return fmt::format("{}:{}", file.name(), line);
}

RecordReader::RecordReader(const File& file, const TextFormat& format, size_t offset)
    : file_(file),
      format_(format),
      length_(text_length(file, format)),
      start_(offset),
      offset_(offset),
      buffer_offset_(offset) {}

std::optional<std::string_view> RecordReader::row() {
  auto text = record();
  while (text && kind_of_record(*text, format_) > RecordKind::missing_row) text = record();
  return text;
}

/// Up to the line ending that closes the record, or npos if `text` has none.
size_t RecordReader::record_length(std::string_view text, bool heed_quotes) const {
  size_t end = text.find(format_.newline);
  if (!heed_quotes || text.substr(0, end).find('"') == std::string_view::npos ||
      is_comment(text.substr(0, end), format_)) {
    return end;
  }
  for (size_t at = 0; (at = text.substr(0, end).find('"', at)) != std::string_view::npos;) {
    // Only at the start of a cell does a quote open anything: 5" is just text.
    size_t before = at++;
    while (before > 0 && text[before - 1] != format_.delimiter && is_blank(text[before - 1])) {
      --before;
    }
    const bool after_blank = format_.delimiter == TextFormat::spaces && before + 1 < at;
    if (before > 0 && text[before - 1] != format_.delimiter && !after_blank) continue;
    const size_t quoted = end_of_quotes(text.substr(at));
    if (quoted == std::string_view::npos) return quoted;
    at += quoted;
    if (at > end) end = text.find(format_.newline, at);
  }
  return end;
}

std::optional<std::string_view> RecordReader::take(bool heed_quotes) {
  start_ = offset_;
  if (offset_ >= length_) return std::nullopt;
  for (;; read_more()) {
    const std::string_view text = std::string_view(buffer_).substr(offset_ - buffer_offset_);
    const size_t length = record_length(text, heed_quotes);
    const std::string_view found = text.substr(0, length);
    const bool whole = length != std::string_view::npos;
    const bool last = !whole && offset_ + text.size() == length_;
    if (found.size() > longest_text_line) {
      throw InputError(fmt::format("{}: the line is over the limit of {}, or a quote is left open",
                                   place(), format_size(longest_text_line)));
    }
    if (last && heed_quotes && record_length(std::string(text) + format_.newline, true) == length) {
      throw InputError(place() + ": a quote is never closed");
    }
    if (whole || last) {
      offset_ += found.size() + (whole ? 1 : 0);
      return found;
    }
  }
}

void RecordReader::read_more() {
  buffer_.erase(0, offset_ - buffer_offset_);
  buffer_offset_ = offset_;
  const size_t end = offset_ + buffer_.size();
  const size_t wanted =
      std::min(std::max(text_block_units, buffer_.size()), longest_text_line + 1 - buffer_.size());
  append_units(file_, format_, {end, std::min(wanted, length_ - end)}, buffer_);
}

}  // namespace gpubatch::io
