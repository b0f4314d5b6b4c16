#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"

namespace gpubatch::formula {

inline constexpr size_t longest_formula = 16 * kib;
inline constexpr size_t deepest_nesting = 100;
/// Of operations that each take the result of the one before.
inline constexpr size_t longest_chain = 1000;

/// A part of a formula, as it was written.
struct Expression {
  enum class Kind {
    number,  ///< `text` is its digits
    text,    ///< in quotes
    name,
    constant,   ///< a name that no input can hide: `np.pi`, `True`, `None`, `...`
    operation,  ///< `text` is its sign, with one or two parts
    call,       ///< `text` is the function's name
    keyword,    ///< `text=part`, in a call; `**part` has that sign for its text
    attribute,  ///< `part.text`
    index,      ///< the first part, with the others in brackets
    slice,      ///< of three parts
    list,       ///< in parentheses or brackets, or with bare commas
    dict,       ///< in braces, with keys and values in turn
    absent,     ///< a part of a slice that is left out
  };

  Kind kind = Kind::absent;
  size_t place = 0;  ///< in the formula's bytes
  std::string text{};
  std::vector<Expression> parts{};
  size_t height = 1;
  bool is_quoted = false;  ///< a name in backquotes
  bool is_method = false;  ///< a call whose first part stood before a point
  bool is_numpys = false;  ///< a name or a call that was written after `np.`

  [[nodiscard]] bool is_constant(std::string_view word) const {
    return kind == Kind::constant && text == word;
  }
};

/// A formula's assignments, and the expressions that it ends with.
struct Formula {
  struct Line {
    std::string name;  ///< for a result, as it was written
    Expression expression;
    /// Of `a, b = ...`: which part this name takes, from 1, or 0 for the whole; and how many there
    /// are.
    size_t part = 0;
    size_t parts = 0;
  };

  std::string text;
  std::vector<Line> assignments{};
  std::vector<Line> results{};

  /// `why`, and then the line of the formula with a mark under `place`.
  [[nodiscard]] std::string pointing(size_t place, const std::string& why) const;
  /// Throws that as an InputError.
  [[noreturn]] void refuse(size_t place, const std::string& why) const;

  /// The names that are used before they are assigned, each where it first appears.
  [[nodiscard]] std::vector<const Expression*> free_names() const;
  [[nodiscard]] std::vector<const Expression*> uses_of(const std::string& name) const;
  /// Each use of a name whose spelling counts: as a key of by=, or compared with text.
  [[nodiscard]] std::vector<const Expression*> names_used_as_keys() const;
};

/// Throws InputError.
Formula parse(std::string text);

/// Whether a text is a name as it stands, with no backquotes.
bool is_plain_name(std::string_view text);

}  // namespace gpubatch::formula
