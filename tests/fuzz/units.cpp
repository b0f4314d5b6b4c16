#include "core/units.hpp"

#include <cmath>

#include "core/shape.hpp"
#include "fuzz/fuzz.hpp"

/// The first byte chooses the parser.
void gpubatch::fuzz::parse(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::string_view text = bytes.substr(1);
  if (bytes[0] == 'c') {
    const size_t count = parse_count(text);
    ensure(parse_count(std::to_string(count)) == count, "a count does not read back");
  } else if (bytes[0] == 's') {
    ensure(!format_size(parse_size(text)).empty(), "a size has no text");
  } else if (bytes[0] == 'd') {
    const double seconds = parse_duration(text);
    ensure(std::isfinite(seconds) && seconds >= 0, "a duration is out of range");
    ensure(!format_duration(seconds).empty(), "a duration has no text");
  } else if (bytes[0] == 'x') {
    const Shape shape = parse_shape(text);
    ensure(parse_shape(to_string(shape)) == shape, "a shape does not read back");
  } else {
    ensure(std::isfinite(parse_real(text)), "a number is not finite");
  }
}
