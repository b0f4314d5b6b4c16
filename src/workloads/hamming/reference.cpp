#include "workloads/hamming/reference.hpp"

#include <bit>
#include <vector>

#include "search/reference.hpp"

namespace gpubatch::hamming {
namespace {

std::vector<std::uint8_t> read_codes(const Array& array, Range codes) {
  const size_t columns = array.shape().columns();
  std::vector<std::uint8_t> bytes(codes.count * columns * size_of(array.dtype()));
  array.read({codes.first * columns, codes.count * columns},
             reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

void for_each_distance(const Array& database, const std::vector<std::uint8_t>& query,
                       const search::DistanceVisitor& visitor) {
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

}  // namespace

void reference(const Problem& problem, const Array& database, const Array& queries,
               Comparison& comparison) {
  const search::Distances distances = [&](size_t query, const search::DistanceVisitor& visitor) {
    for_each_distance(database, read_codes(queries, {query, 1}), visitor);
  };
  const size_t query_count = queries.shape().rows();
  if (problem.mode == Mode::groups)
    return search::reference_groups(problem, query_count, distances, comparison);

  search::ExpectedList list(comparison);
  if (problem.gives_all) {
    for (size_t query = 0; query < query_count; ++query)
      distances(query, [&](size_t, double distance) { list.add(static_cast<size_t>(distance)); });
  } else {
    search::reference_matches(problem, query_count, distances, [&](const io::Match& match) {
      for (const size_t value : {match.query, match.index, static_cast<size_t>(match.distance)})
        list.add(value);
    });
  }
  list.end();
}

}  // namespace gpubatch::hamming
