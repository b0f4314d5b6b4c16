#include "fuzz/fuzz.hpp"
#include "io/calendar.hpp"

/// The calendar of a time axis, and on the next line its units.
void gpubatch::fuzz::parse(std::string_view bytes) {
  const std::string calendar(bytes.substr(0, bytes.find('\n')));
  const std::string units(bytes.substr(std::min(calendar.size() + 1, bytes.size())));
  const auto scale = io::time_scale({{"calendar", calendar}, {"units", units}});
  const auto instant = scale ? scale->instant_at(1.5, DType::float32) : std::nullopt;
  if (!instant) return;
  const io::Date date = io::date_of(*instant, scale->calendar);
  ensure(date.day >= 1 && date.day <= 31 && date.hour >= 0 && date.hour < 24, "a time has no date");
}
