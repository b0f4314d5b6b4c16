#pragma once

#include <memory>
#include <string>

#include "gpu/runtime.hpp"

struct CUmod_st;

namespace gpubatch::gpu {

/// Code for a compute capability such as 90, by NVRTC, which is loaded now. It is kept on disk,
/// where any number of ranks may write it at once. Needs no GPU.
std::string compile(const std::string& source, int capability);

/// CUDA source, compiled for the current device and loaded onto it.
class Compiled {
 public:
  explicit Compiled(const std::string& source);

  /// Queues an `extern "C"` kernel that takes one argument.
  void launch(const std::string& kernel, size_t blocks, unsigned threads, const Stream& stream,
              void* argument) const;

 private:
  struct Unload {
    void operator()(CUmod_st* module) const noexcept;
  };
  std::unique_ptr<CUmod_st, Unload> module_;
};

}  // namespace gpubatch::gpu
