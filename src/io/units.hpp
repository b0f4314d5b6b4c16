#pragma once

#include <string>

namespace gpubatch::io {

/// Whether UDUNITS-2 takes two texts for one unit, as it does "W m-2" and "W/m2". A text that it
/// cannot read is only itself, apart from spaces. Equal texts do not load the library.
bool are_same_units(const std::string& left, const std::string& right);

/// Why texts that differ cannot be read on this host. Empty if they can.
std::string why_units_are_unread();

}  // namespace gpubatch::io
