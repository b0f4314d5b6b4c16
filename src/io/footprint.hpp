#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/manifest.hpp"

// The host memory that labels and descriptions take, for counting them against --memory.
namespace gpubatch::io {

/// So much of them is part of a job's fixed overhead, so that any --memory can hold a few.
inline constexpr size_t free_bytes = 8 * mib;
/// The most copies of an input's labels at once: while its files are joined, or sent to the ranks.
inline constexpr size_t input_label_copies = 4;

/// Of a std::string in a vector, with its allocation.
size_t footprint_of(std::string_view text);
size_t footprint_of(const std::vector<std::string>& texts);
/// Of one copy.
size_t footprint_of(const Labels& labels);
/// With all the copies of its labels.
size_t footprint_of(const Manifest& manifest);

/// Whether one copy of an input's labels may take so much.
bool labels_fit(size_t bytes, const ReadOptions& options);
/// `what` is such as "the 1000 row names of a.csv".
[[noreturn]] void refuse_labels(const std::string& what, size_t bytes, const ReadOptions& options);

}  // namespace gpubatch::io
