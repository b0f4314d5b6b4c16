#pragma once

#include <vector>

#include "formula/graph.hpp"
#include "io/labels.hpp"

// The host memory that a formula holds from pass to pass.
namespace gpubatch::formula {

/// Of the tables that every rank will hold once `roots` are worked out.
size_t footprint_of_tables(const Graph& graph, const std::vector<Id>& roots);

/// Of a grouped result's keys, which the record lists.
size_t footprint_in_record(const io::Axis& keys);

}  // namespace gpubatch::formula
