#include "workloads/knn/reference.hpp"

#include "neighbours/reference.hpp"
#include "search/reference.hpp"

namespace gpubatch::knn {
namespace {

using neighbours::Metric, neighbours::read_rows, search::Mode;

void for_each_distance(Metric metric, const Array& database, const std::vector<double>& query,
                       const search::DistanceVisitor& visitor) {
  const Split blocks{{0, database.shape().rows()}, ceil_div(8 * kib, query.size())};
  for (size_t block = 0; block < blocks.parts(); ++block) {
    const std::vector<double> rows = read_rows(database, blocks[block]);
    for (size_t row = 0; row < blocks[block].count; ++row) {
      visitor(blocks[block].first + row, plain_distance(metric, query, &rows[row * query.size()]));
    }
  }
}

}  // namespace

void reference(const neighbours::Problem& problem, const Array& database, const Array& queries,
               const Array* saved_distances, Comparison& comparison) {
  const Metric metric = problem.space.metric;
  const search::Distances distances = [&](size_t query, const search::DistanceVisitor& visitor) {
    for_each_distance(metric, database, read_rows(queries, {query, 1}), visitor);
  };
  const size_t query_count = queries.shape().rows();
  if (problem.mode == Mode::groups)
    return search::reference_groups(problem, query_count, distances, comparison);

  search::ExpectedList list(comparison);
  std::optional<ArrayValues> saved;
  if (saved_distances != nullptr) saved.emplace(*saved_distances);
  size_t number = 0;
  search::reference_matches(problem, query_count, distances, [&](const io::Match& match) {
    if (problem.mode != Mode::nearest) list.add(match.query);
    list.add(match.index);
    if (saved && number < saved_distances->shape().elements())
      comparison.expect_value("a distance", (*saved)[number++],
                              as_reported(metric, match.distance));
  });
  list.end();
}

}  // namespace gpubatch::knn
