#include "core/shared_library.hpp"

#include <dlfcn.h>

#include "core/error.hpp"

namespace gpubatch {
namespace {

void* require_loaded(void* address) {
  if (address != nullptr) return address;
  const char* reason = dlerror();
  throw Error(std::string("cannot load ") + (reason != nullptr ? reason : "a library"));
}

}  // namespace

SharedLibrary::SharedLibrary(const std::filesystem::path& path)
    : handle_(dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  handle_ = require_loaded(dlopen(path.filename().c_str(), RTLD_LAZY | RTLD_LOCAL));
}

void* SharedLibrary::symbol(const char* name) const { return require_loaded(dlsym(handle_, name)); }

}  // namespace gpubatch
