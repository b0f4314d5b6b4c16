#include "core/encoding.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "core/error.hpp"

namespace gpubatch {
namespace {

namespace utf = boost::locale::utf;

/// Takes the first character off UTF-8 text. Stray bytes give a number that is no code point.
utf::code_point take_code_point(std::string_view& text) {
  const char* next = text.begin();
  const utf::code_point code = utf::utf_traits<char>::decode(next, text.end());
  text.remove_prefix(utf::is_valid_codepoint(code) ? static_cast<size_t>(next - text.begin()) : 1);
  return code;
}

bool is_harmless(utf::code_point code) {
  const auto within = [&](char32_t first, char32_t last) { return code >= first && code <= last; };
  const bool is_control = code < ' ' || within(0x7F, 0x9F);
  const bool rearranges_text = within(0x2028, 0x202E) || within(0x2066, 0x2069);
  return utf::is_valid_codepoint(code) && !is_control && !rearranges_text &&
         !within(0xFFFE, 0xFFFF);
}

class Decoder {
 public:
  explicit Decoder(const std::string& encoding) {
    iconv_t opened = iconv_open("UTF-8", encoding.c_str());
    if (reinterpret_cast<std::intptr_t>(opened) == -1) {
      throw InputError(
          fmt::format("the encoding '{}' is unknown; `iconv -l` lists the names, such as cp1252",
                      encoding),
          {.option = "encoding"});
    }
    converter_.reset(opened);
    // Bad input is passed over by whole code units, so that what follows is still read rightly.
    const auto has = [&](const char* digits) { return encoding.find(digits) != std::string::npos; };
    const bool is_unicode = encoding.starts_with('u') || encoding.starts_with('U');
    unit_bytes_ = !is_unicode ? 1 : has("32") || has("4") ? 4 : has("16") || has("2") ? 2 : 1;
  }

  /// Half a character at the end of one block waits for the next.
  std::string decode(std::string_view block, bool is_last) {
    pending_ += block;
    char* from = pending_.data();
    size_t unread = pending_.size();
    std::string text;
    while (unread > 0) {
      const int fault = convert(&from, &unread, text);
      if (fault == EINVAL && !is_last) break;
      if (fault == 0 || fault == E2BIG) continue;
      const size_t passed = std::min(unread, unit_bytes_);
      from += passed;
      unread -= passed;
      text += '\xff';
    }
    pending_.erase(0, pending_.size() - unread);
    if (is_last) convert(nullptr, nullptr, text);  // Some encodings hold a letter back.
    return text;
  }

 private:
  /// Gives errno, or 0.
  int convert(char** from, size_t* unread, std::string& text) {
    char* to = buffer_.data();
    size_t room = buffer_.size();
    const int fault = iconv(converter_.get(), from, unread, &to, &room) == SIZE_MAX ? errno : 0;
    text.append(buffer_.data(), to);
    return fault;
  }

  std::unique_ptr<void, int (*)(iconv_t)> converter_{nullptr, iconv_close};
  size_t unit_bytes_ = 1;
  std::string pending_;
  std::array<char, 16 * kib> buffer_{};
};

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!utf::is_valid_codepoint(take_code_point(text))) return false;
  }
  return true;
}

void require_utf8(std::string_view text, std::string_view what) {
  if (is_utf8(text)) return;
  throw InputError(
      fmt::format("{} '{:.60}' does not decode; give its file's encoding, as in --encoding cp1252",
                  what, printable(text)));
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view before = text;
    const bool is_shown = is_harmless(take_code_point(text));
    for (const char byte : before.substr(0, before.size() - text.size())) {
      shown += is_shown ? std::string(1, byte)
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return shown;
}

std::string to_utf8(std::string_view bytes, const std::string& encoding) {
  return Decoder(encoding).decode(bytes, true);
}

File to_utf8(const File& file, const std::string& encoding) {
  Decoder decoder(encoding);
  File scratch = File::scratch(std::filesystem::temp_directory_path());
  const Split blocks{{0, file.stamp().bytes}, mib};
  for (size_t i = 0, written = 0; i < blocks.parts(); ++i) {
    const std::string text =
        decoder.decode(file.read_text(blocks[i].first, blocks[i].count), i + 1 == blocks.parts());
    scratch.write_text(written, text);
    written += text.size();
  }
  return std::move(scratch).renamed(file.name());
}

}  // namespace gpubatch
