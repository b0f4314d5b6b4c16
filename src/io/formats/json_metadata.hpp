#pragma once

#include <nlohmann/json_fwd.hpp>

#include "io/format.hpp"

// The JSON in which some formats describe their arrays. Faults in it are nlohmann's exceptions.
namespace gpubatch::io {

void require_metadata_within_limit(const SourceFile& source, size_t bytes);

/// Python writes NaN and Infinity bare, which JSON does not allow. They come as those texts.
nlohmann::json parse_metadata(std::string_view text);

/// A list of whole numbers, none negative.
std::vector<size_t> counts_in(const nlohmann::json& list);

}  // namespace gpubatch::io
