#include "formula/footprint.hpp"

#include <set>

#include "io/footprint.hpp"

namespace gpubatch::formula {

size_t footprint_of_tables(const Graph& graph, const std::vector<Id>& roots) {
  std::set<Id> tables;
  std::set<Id> seen(roots.begin(), roots.end());
  for (const Id id : roots) {
    if (!graph[id].is_streamed) tables.insert(id);
  }
  for (std::vector<Id> open = roots; !open.empty();) {
    const Id id = open.back();
    open.pop_back();
    if (graph[id].is_total) tables.insert(id);
    for (const Id argument : graph[id].arguments) {
      // Work on tables is fused too, so only what a pass reads of it becomes a table.
      if (graph[id].is_streamed && !graph[argument].is_streamed) tables.insert(argument);
      if (seen.insert(argument).second) open.push_back(argument);
    }
  }
  size_t words = 0;
  for (const Id id : tables) {
    // A stand-in is never made. Once its keys are found, tasks may own the groups, with no table.
    if (!graph[id].is_provisional) words += elements_in(graph[id].shape);
  }
  return words * sizeof(Word);
}

size_t footprint_in_record(const io::Axis& keys) {
  // They are in the result's axis, in three trees of JSON, and in two texts that grow by doubling.
  constexpr size_t json_bytes = 16;
  constexpr size_t line_bytes = 12;
  constexpr size_t most_digits = 20;
  size_t bytes = keys.numbers.size() + keys.length * (3 * json_bytes + 3 * line_bytes);
  if (keys.texts.empty()) return bytes + keys.length * 3 * most_digits;
  for (const std::string& key : keys.texts)
    bytes += 4 * io::footprint_of(key) + 3 * (json_bytes + key.size());
  return bytes;
}

}  // namespace gpubatch::formula
