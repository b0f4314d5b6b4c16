#pragma once

#include <set>

#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {

/// What a job grows to as its points are written out, and what looks amiss on the way. A small file
/// can ask for any amount, by placeholders and by points.
class Ledger {
 public:
  /// Raises the limit for a sweep of very many points.
  void make_room_for(size_t points);

  /// Counts `copies` of a value, and refuses `blamed` if that is too much.
  void charge(const YamlNode& value, size_t copies, const YamlNode& blamed);
  /// Counts the text that `node` has become, and gives it back.
  std::string admit(const YamlNode& node, std::string text);

  [[nodiscard]] size_t bytes() const { return bytes_; }

  /// Once for each place, however many points it goes into.
  void warn(const YamlNode& node, const std::string& message);
  [[nodiscard]] const Words& warnings() const { return warnings_; }

 private:
  void spend(size_t bytes, const YamlNode& blamed);

  size_t most_bytes_ = 64 * mib;
  size_t bytes_ = 0;
  std::set<std::string> warned_places_;
  Words warnings_;
};

}  // namespace gpubatch::batch
