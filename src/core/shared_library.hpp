#pragma once

#include <filesystem>

namespace gpubatch {

/// A library that is loaded only by the jobs that need it, and then stays loaded.
class SharedLibrary {
 public:
  /// Tries `path`, and then its file name wherever this host keeps libraries. Throws Error.
  explicit SharedLibrary(const std::filesystem::path& path);

  /// Throws Error if there is no such symbol.
  [[nodiscard]] void* symbol(const char* name) const;

  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* handle_;
};

}  // namespace gpubatch
