#pragma once

#include <ctime>
#include <initializer_list>
#include <optional>
#include <string>

namespace gpubatch {

/// The value of an environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);
std::optional<std::string> first_in_environment(std::initializer_list<const char*> names);

/// Call it before any thread starts.
void set_environment(const char* name, const char* value);
/// Sets a variable that the user has not set. Call it before any thread starts.
void set_environment_default(const char* name, const char* value);

std::string host_name();

/// The time on this host's clock, in its zone.
inline std::tm local_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  return parts;
}

}  // namespace gpubatch
