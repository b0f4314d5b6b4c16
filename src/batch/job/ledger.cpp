#include "batch/job/ledger.hpp"

#include <fmt/format.h>

#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

size_t bytes_of(const YamlNode& node) {
  size_t bytes = sizeof node + node.key.size() + node.scalar.size() + node.place.source.size() +
                 node.key_place.source.size();
  for (const YamlNode& child : node.children) bytes += bytes_of(child);
  return bytes;
}

}  // namespace

void Ledger::make_room_for(size_t points) { most_bytes_ = std::max(most_bytes_, points * 4 * kib); }

void Ledger::charge(const YamlNode& value, size_t copies, const YamlNode& blamed) {
  spend(bytes_of(value) * copies, blamed);
}

std::string Ledger::admit(const YamlNode& node, std::string text) {
  spend(sizeof(std::string) + node.key.size() + text.size(), node);
  return text;
}

void Ledger::warn(const YamlNode& node, const std::string& message) {
  if (warned_places_.insert(node.place.says("")).second)
    warnings_.push_back(node.place.says(message));
}

void Ledger::spend(size_t bytes, const YamlNode& blamed) {
  bytes_ += bytes;
  if (bytes_ <= most_bytes_) return;
  blamed.refuse(fmt::format("with its points and placeholders written out, the job is more than {}",
                            format_size(most_bytes_)));
}

}  // namespace gpubatch::batch
