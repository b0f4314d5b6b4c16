#pragma once

#include "engine/model/pass.hpp"
#include "io/source.hpp"

// Outputs with a row for each column of the input, which keep its names and coordinates.
namespace gpubatch::spectrum {

/// `headings` and `across` are of the output's columns, for a table and for a grid.
io::Labels labels_by_column(const io::Source& input, const std::string& name,
                            const std::vector<std::string>& headings,
                            const std::vector<io::Axis>& across);

io::Axis component_axis(size_t count);
engine::OutputSpec components_spec(const io::Source& input, size_t count,
                                   const std::string& option);
engine::OutputSpec mean_spec(const io::Source& input);

}  // namespace gpubatch::spectrum
