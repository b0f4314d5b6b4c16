#include "batch/node/claim.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "batch/process.hpp"

namespace gpubatch::batch {

std::optional<File> try_claim(const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  ("gpubatch-" + name).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  File held(checked(socket(AF_UNIX, SOCK_STREAM, 0), "make a claim"), name);
  const int result = bind(held.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address);
  if (result != 0 && errno == EADDRINUSE) return std::nullopt;
  checked(result, "make a claim");
  return held;
}

bool claim(const std::string& name) {
  const std::optional<File> held = try_claim(name);
  if (held) checked(dup(held->descriptor()), "keep a claim");
  return held.has_value();
}

}  // namespace gpubatch::batch
