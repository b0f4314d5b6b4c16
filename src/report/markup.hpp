#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace gpubatch::report {

/// HTML, SVG or XML. Tags can come only from a literal, and every string put into one is escaped,
/// so no name from a run can become markup.
class Markup {
 public:
  class Literal {
   public:
    consteval Literal(const char* text) : text_(text) {}

   private:
    friend Markup;
    const char* text_;
  };

  Markup() = default;

  template <class... Values>
  explicit Markup(Literal format, const Values&... values) {
    add(format, values...);
  }

  /// Appends `format`, with a string, a number or other Markup for each {}.
  template <class... Values>
  void add(Literal format, const Values&... values) {
    text_ += fmt::format(fmt::runtime(format.text_), embedded(values)...);
  }

  Markup& operator+=(const Markup& more) {
    text_ += more.text_;
    return *this;
  }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool empty() const { return text_.empty(); }

 private:
  static std::string embedded(std::string_view text);
  static std::string_view embedded(const Markup& markup) { return markup.text_; }
  static double embedded(double number) { return number; }
  static size_t embedded(size_t number) { return number; }

  std::string text_;
};

}  // namespace gpubatch::report
