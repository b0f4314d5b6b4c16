#pragma once

#include "neighbours/space.hpp"
#include "search/search.hpp"

namespace gpubatch::knn {

struct Parameters {
  search::Parameters search{};
  neighbours::Distance distance{};
};

/// Exact neighbours among rows of numbers. Without `queries`, the database's own rows are searched
/// for. Collective.
search::Result knn(engine::Runner& runner, const io::Source& database, const io::Source* queries,
                   const Parameters& parameters, const search::Outputs& outputs);

}  // namespace gpubatch::knn
