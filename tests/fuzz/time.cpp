#include <cmath>

#include "fuzz/fuzz.hpp"
#include "io/calendar.hpp"

/// The calendar of a time axis, and on the next line its units.
void gpubatch::fuzz::parse(std::string_view bytes) {
  const std::string calendar(bytes.substr(0, bytes.find('\n')));
  const std::string units(bytes.substr(std::min(calendar.size() + 1, bytes.size())));
  const auto scale = io::time_scale({{"calendar", calendar}, {"units", units}});
  ensure(!scale || (scale->unit_seconds > 0 && !std::isnan(scale->seconds(1))),
         "a time is not a number");
}
