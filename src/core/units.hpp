#pragma once

#include <string>
#include <string_view>

#include "core/arithmetic.hpp"

// The parsers throw an InputError that quotes the text; the caller adds where it came from.
namespace gpubatch {

/// A whole number, exactly: "4096", "1e12", "2.5e6".
size_t parse_count(std::string_view text);

/// The same, with a sign.
Int128 parse_integer(std::string_view text);

/// A finite number.
double parse_real(std::string_view text);
/// That, or "inf", "-inf" or "nan".
double parse_real_or_special(std::string_view text);

/// Bytes: "4096", "512M", "1.5GiB", "16gb". K, M, G and T are powers of 1024, as in schedulers.
size_t parse_size(std::string_view text);

/// Seconds: "90s", "1h30m", "2d", "01:30:00", "1-12:00:00". A bare number and "30:00" are
/// refused, because schedulers disagree on what they mean.
double parse_duration(std::string_view text);

/// "1.5 GiB".
std::string format_size(size_t bytes);
/// "41 ms", "12.3 s", "1h30m".
std::string format_duration(double seconds);
/// "52.1 GB/s", given the unit "B".
std::string format_rate(double per_second, std::string_view unit);

}  // namespace gpubatch
