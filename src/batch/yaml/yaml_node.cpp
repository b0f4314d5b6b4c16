#include "batch/yaml/yaml_node.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {

std::string Place::says(const std::string& message) const {
  return line == 0 ? fmt::format("{}: {}", source, message)
                   : fmt::format("{}:{}:{}: {}", source, line, column, message);
}

void Place::refuse(const std::string& message) const { throw PlacedError(says(message)); }

YamlNode YamlNode::of(std::string key, std::string scalar, const Place& place) {
  YamlNode node;
  node.kind = Kind::scalar;
  node.key = std::move(key);
  node.scalar = std::move(scalar);
  node.place = node.key_place = place;
  return node;
}

void YamlNode::refuse(const std::string& message) const {
  place.refuse(key.empty() ? message : key + ": " + message);
}

const std::string& YamlNode::text() const {
  if (kind == Kind::null)
    refuse(key.empty() ? "a value is missing; text that starts with # needs quotes"
                       : "a value is missing");
  if (kind == Kind::list) refuse("expected one value, not a list");
  if (kind == Kind::map) refuse("expected text; put it in quotes if it holds ': ' or braces");
  return scalar;
}

const std::string& YamlNode::line() const {
  if (text().empty()) refuse("the text is empty");
  if (has_control_character(scalar)) refuse("a newline or control character is not allowed here");
  return scalar;
}

const std::string& YamlNode::choice(const Words& choices) const {
  if (!is_among(text(), choices)) {
    refuse(fmt::format("'{}' is not one of {}{}", scalar, join(choices, ", "),
                       did_you_mean(scalar, choices)));
  }
  return scalar;
}

std::optional<bool> YamlNode::as_flag() const {
  if (kind != Kind::scalar || quoted) return std::nullopt;
  if (is_among(scalar, {"true", "True", "TRUE"})) return true;
  if (is_among(scalar, {"false", "False", "FALSE"})) return false;
  return std::nullopt;
}

bool YamlNode::flag() const {
  if (!as_flag()) refuse("expected true or false");
  return *as_flag();
}

size_t YamlNode::count(size_t least, size_t most) const {
  const size_t value = parsed(parse_count);
  if (value < least || value > most) refuse(fmt::format("must be from {} to {}", least, most));
  return value;
}

const std::vector<YamlNode>& YamlNode::items() const {
  if (kind != Kind::list && kind != Kind::null) refuse("expected a list, such as [a, b]");
  return children;
}

const std::vector<YamlNode>& YamlNode::entries() const {
  if (kind != Kind::map && kind != Kind::null) refuse("expected keys and values, as in key: value");
  return children;
}

Words YamlNode::lines() const {
  Words words;
  for (const YamlNode& item : items()) words.push_back(item.line());
  return words;
}

const YamlNode& YamlNode::operator[](std::string_view name) const {
  static const YamlNode absent;
  for (const YamlNode& entry : entries()) {
    if (entry.key == name) return entry;
  }
  return absent;
}

void YamlNode::allow_keys(const Words& keys) const {
  for (const YamlNode& entry : entries()) {
    if (is_among(entry.key, keys)) continue;
    const std::string suggestion = did_you_mean(entry.key, keys);
    entry.key_place.refuse(
        fmt::format("unknown key '{}'{}", entry.key,
                    suggestion.empty() ? "; the keys are " + join(keys, ", ") : suggestion));
  }
}

void YamlNode::set(YamlNode entry) {
  const size_t known = entries().size();
  kind = Kind::map;
  for (size_t i = 0; i < known; ++i) {
    if (children[i].key != entry.key) continue;
    children[i] = std::move(entry);
    return;
  }
  children.push_back(std::move(entry));
}

void YamlNode::erase(std::string_view name) {
  std::erase_if(children, [&](const YamlNode& entry) { return entry.key == name; });
}

Json to_json(const YamlNode& node) {
  if (!node) return nullptr;
  if (node.kind == YamlNode::Kind::scalar) {
    if (node.as_flag()) return node.flag();
    // JSON lacks YAML's +5 and .5.
    std::string digits = node.scalar.substr(node.scalar.starts_with('+') ? 1 : 0);
    const size_t sign = digits.starts_with('-') ? 1 : 0;
    if (digits.find('.') == sign) digits.insert(sign, "0");
    const Json number = Json::parse(digits, nullptr, false);
    return !node.quoted && number.is_number() ? number : Json(node.scalar);
  }
  Json json = node.kind == YamlNode::Kind::list ? Json::array() : Json::object();
  for (const YamlNode& child : node.children) {
    if (json.is_array()) {
      json.push_back(to_json(child));
    } else {
      json[child.key] = to_json(child);
    }
  }
  return json;
}

}  // namespace gpubatch::batch
