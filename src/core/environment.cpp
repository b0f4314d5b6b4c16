#include "core/environment.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>

#include "core/error.hpp"

namespace gpubatch {

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::string> first_in_environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = environment(name)) return value;
  }
  return std::nullopt;
}

void set_environment(const char* name, const char* value) {
  if (setenv(name, value, 1) != 0)
    throw Error(std::string("cannot set ") + name + ": " + errno_text());
}

void set_environment_default(const char* name, const char* value) {
  if (setenv(name, value, 0) != 0) {
    throw Error(std::string("cannot set ") + name + ": " + errno_text());
  }
}

std::string host_name() {
  std::array<char, 256> name{};
  if (gethostname(name.data(), name.size() - 1) != 0) {
    throw Error("cannot get the host name: " + errno_text());
  }
  return name.data();
}

}  // namespace gpubatch
