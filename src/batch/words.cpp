#include "batch/words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>

namespace gpubatch::batch {
namespace {

bool is_control(char letter) { return static_cast<unsigned char>(letter) < ' ' || letter == 0x7f; }

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '\n') {
      escaped += "\\n";
    } else if (is_control(letter)) {
      escaped += fmt::format("\\x{:02x}", static_cast<int>(letter));
    } else {
      if (contains_any(special, {&letter, 1})) escaped += '\\';
      escaped += letter;
    }
  }
  return escaped;
}

}  // namespace

bool is_word(std::string_view text, std::string_view others) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [&](char letter) {
    return is_letter(letter) || is_digit(letter) || contains_any(others, {&letter, 1});
  });
}

bool has_control_character(std::string_view text) {
  return std::any_of(text.begin(), text.end(), is_control);
}

std::string join(const Words& words, std::string_view separator) {
  return fmt::format("{}", fmt::join(words, separator));
}

std::string_view trim(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

std::string before(std::string_view text, std::string_view characters) {
  return std::string(text.substr(0, text.find_first_of(characters)));
}

std::string replaced(std::string_view text, std::string_view part, std::string_view replacement) {
  return boost::replace_all_copy(std::string(text), part, replacement);
}

std::string shell_word(std::string_view text) {
  if (is_word(text, "_-+./:@%") || (text.starts_with('-') && is_word(text, "_-+./:@%="))) {
    return std::string(text);
  }
  if (has_control_character(text)) return "$'" + with_backslashes(text, "\\'") + "'";
  if (contains_any(text, "'$`\\")) return '"' + with_backslashes(text, "\\\"$`") + '"';
  return fmt::format("'{}'", text);
}

Words shell_words(const Words& texts) {
  Words words(texts.size());
  std::transform(texts.begin(), texts.end(), words.begin(), shell_word);
  return words;
}

}  // namespace gpubatch::batch
