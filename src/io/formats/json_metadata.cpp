#include "io/formats/json_metadata.hpp"

#include <nlohmann/json.hpp>

namespace gpubatch::io {

void require_metadata_within_limit(const SourceFile& source, size_t bytes) {
  if (bytes > 100'000'000) source.refuse("its metadata is over the limit of 100 MB");
}

nlohmann::json parse_metadata(std::string_view text) {
  constexpr int deepest = 64;
  std::string strict;
  bool in_string = false;
  int depth = 0;
  for (size_t at = 0; at < text.size() && depth <= deepest; ++at) {
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_string || !text.substr(at).starts_with(word)) continue;
      strict.append(1, '"').append(word).append(1, '"');
      at += word.size();
    }
    const std::string_view piece = text.substr(at, in_string && text[at] == '\\' ? 2 : 1);
    strict += piece;
    at += piece.size() == 2 ? 1U : 0U;
    in_string ^= piece == "\"";
    if (!in_string)
      depth += piece == "[" || piece == "{" ? 1 : piece == "]" || piece == "}" ? -1 : 0;
  }
  return nlohmann::json::parse(strict);
}

std::vector<size_t> counts_in(const nlohmann::json& list) {
  std::vector<size_t> counts;
  for (const nlohmann::json& item : list.get_ref<const nlohmann::json::array_t&>()) {
    counts.push_back(item.get_ref<const nlohmann::json::number_unsigned_t&>());
  }
  return counts;
}

}  // namespace gpubatch::io
