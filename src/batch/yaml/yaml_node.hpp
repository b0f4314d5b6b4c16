#pragma once

#include <optional>
#include <string>
#include <vector>

#include "batch/words.hpp"
#include "core/arithmetic.hpp"
#include "core/error.hpp"
#include "core/json.hpp"

namespace gpubatch::batch {

/// Where something was written: a file with line and column, or an argument with neither.
struct Place {
  std::string source;
  size_t line = 0;
  size_t column = 0;

  /// `message`, with this place in front.
  [[nodiscard]] std::string says(const std::string& message) const;
  /// Throws an InputError that starts with this place.
  [[noreturn]] void refuse(const std::string& message) const;
};

/// Its message starts with its place, as a compiler's does, so editors can jump there.
class PlacedError : public InputError {
 public:
  using InputError::InputError;
};

/// A YAML value that knows its place. Scalars stay text until a reader asks for a type, so 007
/// and 12:00:00 are never taken for numbers. The readers refuse a value of the wrong kind.
struct YamlNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  Place place;
  std::string scalar;
  bool quoted = false;
  /// Not written but found, as a file's name is, so nothing in it is expanded.
  bool verbatim = false;
  std::vector<YamlNode> children;
  /// Set on the children of a map.
  std::string key;
  Place key_place;

  /// A scalar that nobody wrote, for an entry of a map.
  static YamlNode of(std::string key, std::string scalar, const Place& place = {});

  [[noreturn]] void refuse(const std::string& message) const;

  [[nodiscard]] const std::string& text() const;
  /// Text that is not empty and has no line break or other control character.
  [[nodiscard]] const std::string& line() const;
  [[nodiscard]] const std::string& choice(const Words& choices) const;
  [[nodiscard]] std::optional<bool> as_flag() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] size_t count(size_t least, size_t most) const;
  /// `parse(text())`, with this place added to its complaint.
  template <class Parse>
  auto parsed(Parse parse) const {
    const std::string& value = text();
    try {
      return parse(value);
    } catch (const InputError& error) {
      refuse(error.what());
    }
  }

  /// A list's items and a map's entries. Null has none.
  [[nodiscard]] const std::vector<YamlNode>& items() const;
  [[nodiscard]] const std::vector<YamlNode>& entries() const;
  [[nodiscard]] Words lines() const;

  /// The entry of a map, or a null node.
  const YamlNode& operator[](std::string_view name) const;
  explicit operator bool() const { return kind != Kind::null; }

  /// Refuses any other key, and suggests the nearest.
  void allow_keys(const Words& keys) const;
  /// Adds `entry` to this map, in place of any with its key.
  void set(YamlNode entry);
  void erase(std::string_view name);
};

/// Converts to JSON, with the types that YAML 1.2 gives plain scalars.
Json to_json(const YamlNode& node);

}  // namespace gpubatch::batch
