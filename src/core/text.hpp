#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"

namespace gpubatch {

/// The fields between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string to_lower(std::string_view text);

/// "1 rank", "2 ranks".
std::string counted(size_t count, std::string_view noun);

/// "; did you mean 'NAME'?" for the nearest of `names`, whatever its case, or nothing if none is
/// near.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names);

/// Orders runs of digits by their value, so that part2 comes before part10.
bool natural_less(std::string_view left, std::string_view right);

/// Lines of left-aligned columns, each starting with `indent`.
std::string format_table(const std::vector<std::vector<std::string>>& rows,
                         std::string_view indent = "");

}  // namespace gpubatch
