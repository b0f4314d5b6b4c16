#pragma once

#include "io/manifest.hpp"

namespace gpubatch::io {

/// Marks keys whose order, as that of low, medium and high, is not the order of their letters.
constexpr const char* ordered_keys_attribute = "gpubatch_ordered";

/// As describe_files, but the array may be one column of text. Its values then number its
/// `labels.keys`, of which the empty one stands for a missing key.
///
/// An array that `is_key` is what its files say: 007 and 7 differ, and no integer is rounded.
Manifest describe_numbers_or_keys(const std::vector<std::string>& patterns, ReadOptions options,
                                  bool is_key);

}  // namespace gpubatch::io
