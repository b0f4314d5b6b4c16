#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace gpubatch::batch {

using Words = std::vector<std::string>;

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool contains_any(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != std::string_view::npos;
}

inline bool is_among(std::string_view word, const Words& words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

inline void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

inline bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

/// Whether `text` is one or more ASCII letters, digits and characters of `others`.
bool is_word(std::string_view text, std::string_view others);
bool has_control_character(std::string_view text);

std::string join(const Words& words, std::string_view separator);
std::string_view trim(std::string_view text, std::string_view characters = " \t\r\n");
/// The text up to the first of `characters`, or all of it.
std::string before(std::string_view text, std::string_view characters);

/// Replaces every `part`. What is put in is not searched again.
std::string replaced(std::string_view text, std::string_view part, std::string_view replacement);

/// One word for bash that means exactly `text`, on one line.
std::string shell_word(std::string_view text);
Words shell_words(const Words& texts);

}  // namespace gpubatch::batch
