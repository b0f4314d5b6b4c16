#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>

/// Calls a function of libhdf5, which is loaded on first use: with the libraries that it pulls in,
/// linking it would slow the start of every job. Hold hdf5::lock() meanwhile.
#define GPUBATCH_HDF5(name)                                                              \
  ([] {                                                                                  \
    static const auto loaded = reinterpret_cast<decltype(&(name))>(hdf5::symbol(#name)); \
    return loaded;                                                                       \
  }())

namespace gpubatch::io::hdf5 {

/// The library is not thread-safe. Throws InputError if it cannot be loaded.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock();

void* symbol(const char* name);
/// One of the library's predefined identifiers, by the name of its variable.
hid_t predefined(const std::string& name);

/// Throws InputError with the innermost cause that the library gives.
[[noreturn]] void fail();

template <class Result>
Result checked(Result result) {
  if (result < 0) fail();
  return result;
}

/// Owns an identifier of any kind. Throws if given a failed one.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

}  // namespace gpubatch::io::hdf5
