#pragma once

#include "search/search.hpp"

namespace gpubatch::hamming {

struct Parameters {
  search::Parameters search{};
  bool gives_all = false;  ///< Every distance goes to Outputs::matches, in place of a search.
  bool popcount_only = false;
};

/// The bits in each code. Throws InputError if the rows are no codes.
size_t bits_of(const io::Source& codes);

/// Exact neighbours among binary codes. Without `queries`, the database's own codes are searched
/// for. Collective.
search::Result hamming(engine::Runner& runner, const io::Source& database,
                       const io::Source* queries, const Parameters& parameters,
                       const search::Outputs& outputs);

}  // namespace gpubatch::hamming
