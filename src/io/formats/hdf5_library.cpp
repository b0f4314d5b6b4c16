#include "io/formats/hdf5_library.hpp"

#include <dlfcn.h>

#include "core/error.hpp"
#include "core/shared_library.hpp"

namespace gpubatch::io::hdf5 {

void* symbol(const char* name) try {
  // Only the library that we were compiled against will do, but it may be elsewhere on this host.
  static const SharedLibrary library(GPUBATCH_HDF5_LIBRARY);
  // A program that links the library itself has its own copies of the variables, and they count.
  void* linked = dlsym(RTLD_DEFAULT, name);
  return linked != nullptr ? linked : library.symbol(name);
} catch (const Error& error) {
  throw InputError(std::string("HDF5 is needed to read it: ") + error.what());
}

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  std::unique_lock held(mutex);
  // Each time, because a thread-safe build keeps this setting for each thread.
  if (GPUBATCH_HDF5(H5open)() < 0 ||
      GPUBATCH_HDF5(H5Eset_auto2)(H5E_DEFAULT, nullptr, nullptr) < 0) {
    throw Error("cannot start the HDF5 library");
  }
  return held;
}

hid_t predefined(const std::string& name) { return *static_cast<hid_t*>(symbol(name.c_str())); }

void fail() {
  std::string cause;
  const auto keep_first = [](unsigned, const H5E_error2_t* error, void* kept) -> herr_t {
    auto& text = *static_cast<std::string*>(kept);
    const std::string_view description = error->desc != nullptr ? error->desc : "";
    // A missing filter shows innermost as a missing plugin folder, which misleads.
    if (text.empty() || description.starts_with("required filter")) text = description;
    return 0;
  };
  if (GPUBATCH_HDF5(H5Ewalk2)(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause) < 0 ||
      cause.empty()) {
    cause = "no cause given";
  }
  throw InputError("HDF5 cannot read it: " + cause);
}

Handle::~Handle() {
  // All was opened for reading, so a failure to close loses nothing.
  if (id_ >= 0) static_cast<void>(GPUBATCH_HDF5(H5Idec_ref)(id_));
}

}  // namespace gpubatch::io::hdf5
