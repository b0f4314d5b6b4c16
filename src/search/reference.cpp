#include "search/reference.hpp"

#include <set>
#include <vector>

namespace gpubatch::search {

void reference_matches(const Problem& problem, size_t queries, const Distances& distances,
                       const io::MatchVisitor& visitor) {
  for (size_t query = 0; query < queries; ++query) {
    std::set<std::pair<double, size_t>> found;
    distances(query, [&](size_t index, double distance) {
      if (problem.skips_self ? index == query : problem.mode == Mode::pairs && index <= query)
        return;
      if (problem.mode != Mode::nearest) {
        if (distance <= problem.radius) found.emplace(distance, index);
      } else if (found.size() < problem.k || distance < found.rbegin()->first) {
        found.emplace(distance, index);
        if (found.size() > problem.k) found.erase(std::prev(found.end()));
      }
    });
    for (const auto& [distance, index] : found) visitor({query, distance, index});
  }
}

/// Floods each group from its lowest row.
void reference_groups(const Problem& problem, size_t rows, const Distances& distances,
                      const std::function<void(size_t row, size_t label)>& visitor) {
  std::vector<bool> reached(rows);
  for (size_t lowest = 0; lowest < rows; ++lowest) {
    if (reached[lowest]) continue;
    reached[lowest] = true;
    for (std::vector frontier{lowest}; !frontier.empty();) {
      const size_t member = frontier.back();
      frontier.pop_back();
      visitor(member, lowest);
      distances(member, [&](size_t index, double distance) {
        if (distance > problem.radius || reached[index]) return;
        reached[index] = true;
        frontier.push_back(index);
      });
    }
  }
}

}  // namespace gpubatch::search
