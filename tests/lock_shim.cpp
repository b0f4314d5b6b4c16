// For LD_PRELOAD: every lock fails with the error in LOCK_ERRNO, or is granted if that is 0.

#include <dlfcn.h>
#include <fcntl.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>

namespace {

int pretend() {
  errno = static_cast<int>(std::strtol(std::getenv("LOCK_ERRNO"), nullptr, 10));
  return errno == 0 ? 0 : -1;
}

}  // namespace

extern "C" {
int shim_flock(int descriptor, int operation) __asm__("flock");
int shim_fcntl(int descriptor, int command, ...) __asm__("fcntl");

int shim_flock(int /*descriptor*/, int /*operation*/) { return pretend(); }

int shim_fcntl(int descriptor, int command, ...) {
  if (command == F_SETLK) return pretend();
  std::va_list arguments;
  va_start(arguments, command);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  return reinterpret_cast<int (*)(int, int, ...)>(dlsym(RTLD_NEXT, "fcntl"))(descriptor, command,
                                                                             argument);
}
}
