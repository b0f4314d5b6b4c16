#include "workloads/hamming/reference.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <vector>

namespace gpubatch::hamming {
namespace {

std::vector<std::uint8_t> read_codes(const Array& array, Range codes) {
  const size_t columns = array.shape().columns();
  std::vector<std::uint8_t> bytes(codes.count * columns * size_of(array.dtype()));
  array.read({codes.first * columns, codes.count * columns},
             reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

template <class Visitor>
void for_each_distance(const Array& database, const std::vector<std::uint8_t>& query,
                       const Visitor& visitor) {
  const Split blocks{{0, database.shape().rows()}, 1024};
  for (size_t block = 0; block < blocks.parts(); ++block) {
    const std::vector<std::uint8_t> codes = read_codes(database, blocks[block]);
    for (size_t code = 0; code < blocks[block].count; ++code) {
      int distance = 0;
      for (size_t i = 0; i < query.size(); ++i) {
        distance += std::popcount<unsigned>(query[i] ^ codes[code * query.size() + i]);
      }
      visitor(blocks[block].first + code, distance);
    }
  }
}

/// Floods each group from its lowest code.
void reference_groups(const Problem& problem, const Array& database, Comparison& comparison) {
  std::vector<bool> reached(database.shape().rows());
  for (size_t lowest = 0; lowest < reached.size(); ++lowest) {
    if (reached[lowest]) continue;
    reached[lowest] = true;
    for (std::vector frontier{lowest}; !frontier.empty();) {
      const size_t member = frontier.back();
      frontier.pop_back();
      comparison.expect_element(member, lowest);
      for_each_distance(database, read_codes(database, {member, 1}),
                        [&](size_t index, int distance) {
                          if (distance > problem.radius || reached[index]) return;
                          reached[index] = true;
                          frontier.push_back(index);
                        });
    }
  }
}

}  // namespace

void reference(const Problem& problem, const Array& database, const Array& queries,
               const Array& output, Comparison& comparison) {
  if (problem.mode == Mode::groups) return reference_groups(problem, database, comparison);

  size_t next = 0;
  const auto expect_next = [&](long double value) {
    if (next < output.shape().elements()) comparison.expect_element(next, value);
    ++next;
  };
  for (size_t query = 0; query < queries.shape().rows(); ++query) {
    std::set<std::pair<int, size_t>> found;
    for_each_distance(database, read_codes(queries, {query, 1}), [&](size_t index, int distance) {
      if (problem.mode == Mode::all) {
        expect_next(distance);
      } else if (problem.mode == Mode::nearest) {
        if (found.size() < problem.k || distance < found.rbegin()->first)
          found.emplace(distance, index);
        if (found.size() > problem.k) found.erase(std::prev(found.end()));
      } else if (distance <= problem.radius && (problem.mode == Mode::radius || query < index)) {
        found.emplace(distance, index);
      }
    });
    for (const auto& [distance, index] : found) {
      for (const size_t value : {query, index, static_cast<size_t>(distance)}) expect_next(value);
    }
  }
  comparison.expect_equal("the number of values", output.shape().elements(), next);
}

}  // namespace gpubatch::hamming
