#pragma once

#include <string>
#include <string_view>

#include "core/encoding.hpp"

namespace gpubatch::report {

/// Counts the characters of UTF-8 text.
size_t count_letters(std::string_view text);
/// Printable, and at most that many letters, of which the last is "…" if some were dropped.
std::string shortened(std::string_view text, size_t letters);

/// Three digits: "41.2 µs", "52.1 GB/s". The unit "%" takes a fraction, and "×" a ratio.
std::string format_quantity(double value, std::string_view unit);

}  // namespace gpubatch::report
