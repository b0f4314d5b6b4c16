#pragma once

#include <ctime>

namespace gpubatch {

/// The time on this host's clock, in its zone.
inline std::tm local_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  return parts;
}

}  // namespace gpubatch
