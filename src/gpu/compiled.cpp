#include "gpu/compiled.hpp"

#include <cuda.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <array>

#include "core/atomic_file.hpp"
#include "core/environment.hpp"
#include "core/hash.hpp"
#include "core/shared_library.hpp"
#include "gpu/check.hpp"

#define GPUBATCH_NVRTC(name) (nvrtc().function<decltype(name)>(#name))
#define GPUBATCH_DRIVER(name) (driver().function<decltype(name)>(#name))

namespace gpubatch::gpu {
namespace {

const SharedLibrary& nvrtc() {
  static const SharedLibrary library(GPUBATCH_NVRTC_LIBRARY);
  return library;
}

const SharedLibrary& driver() {
  static const SharedLibrary library("libcuda.so.1");
  return library;
}

void check_nvrtc(nvrtcResult result, const std::string& log = "") {
  if (result != NVRTC_SUCCESS)
    throw Error(
        fmt::format("NVRTC failed: {}\n{}", GPUBATCH_NVRTC(nvrtcGetErrorString)(result), log));
}

void check_driver(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = nullptr;
  if (GPUBATCH_DRIVER(cuGetErrorString)(result, &reason) != CUDA_SUCCESS)
    reason = "an unknown error";
  throw Error(fmt::format("CUDA failed to {}: {}", action, reason));
}

std::string hex_hash(std::string_view first, std::string_view second = "") {
  Hasher hasher;
  hasher.add(first);
  hasher.add(second);
  return fmt::format("{:016x}", hasher.value());
}

std::optional<std::filesystem::path> cache_folder() {
  if (const auto chosen = environment("GPUBATCH_CACHE")) return *chosen;
  if (const auto caches = environment("XDG_CACHE_HOME")) return *caches + "/gpubatch";
  if (const auto home = environment("HOME")) return *home + "/.cache/gpubatch";
  return std::nullopt;
}

/// A file is the hash of the source and the code together, and then the code. So one that is
/// damaged, or is for other source, is only compiled again.
std::string cached_or_compiled(const std::string& source, int capability) {
  const auto folder = cache_folder();
  const auto path = folder.value_or("") / fmt::format("{}-cuda{}-sm{}.cubin", hex_hash(source),
                                                      CUDART_VERSION, capability);
  if (const auto stamp = folder ? stamp_of(path) : std::nullopt) {
    const std::string kept = File::open(path).read_text(0, stamp->bytes);
    std::string code = kept.substr(std::min<size_t>(kept.size(), 16));
    if (kept.starts_with(hex_hash(source, code))) return code;
  }
  std::string code = compile(source, capability);
  try {
    if (folder) std::filesystem::create_directories(*folder);
    if (folder) write_file_atomically(path, hex_hash(source, code) + code);
  } catch (const std::runtime_error&) {  // A home folder may be full or read-only, and only time is
                                         // lost.
  }
  return code;
}

}  // namespace

std::string compile(const std::string& source, int capability) {
  nvrtcProgram program = nullptr;
  check_nvrtc(GPUBATCH_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "formula.cu", 0, nullptr,
                                                 nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
      &program, GPUBATCH_NVRTC(nvrtcDestroyProgram));
  const std::string target = fmt::format("--gpu-architecture=sm_{}", capability);
  const std::array options{target.c_str(), "--std=c++20", "--fmad=false",
                           "--device-as-default-execution-space"};
  const nvrtcResult result =
      GPUBATCH_NVRTC(nvrtcCompileProgram)(program, options.size(), options.data());
  const auto fetch = [&](auto get_size, auto get) {
    size_t bytes = 0;
    check_nvrtc(get_size(program, &bytes));
    std::string text(bytes, '\0');
    check_nvrtc(get(program, text.data()));
    return text;
  };
  check_nvrtc(result,
              fetch(GPUBATCH_NVRTC(nvrtcGetProgramLogSize), GPUBATCH_NVRTC(nvrtcGetProgramLog)));
  return fetch(GPUBATCH_NVRTC(nvrtcGetCUBINSize), GPUBATCH_NVRTC(nvrtcGetCUBIN));
}

Compiled::Compiled(const std::string& source) {
  int device = 0;
  int major = 0;
  int minor = 0;
  check(cudaGetDevice(&device), "name its device");
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device),
        "describe its device");
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device),
        "describe its device");
  CUmodule module = nullptr;
  check_driver(GPUBATCH_DRIVER(cuModuleLoadData)(
                   &module, cached_or_compiled(source, 10 * major + minor).data()),
               "load a compiled formula");
  module_.reset(module);
}

void Compiled::Unload::operator()(CUmod_st* module) const noexcept {
  // Its kernels have ended, so a failure loses nothing.
  static_cast<void>(GPUBATCH_DRIVER(cuModuleUnload)(module));
}

void Compiled::launch(const std::string& kernel, size_t blocks, unsigned threads,
                      const Stream& stream, void* argument) const {
  static const auto get_function = GPUBATCH_DRIVER(cuModuleGetFunction);
  static const auto launch_kernel = GPUBATCH_DRIVER(cuLaunchKernel);
  CUfunction function = nullptr;
  check_driver(get_function(&function, module_.get(), kernel.c_str()), "find a formula's kernel");
  check_driver(launch_kernel(function, narrow<unsigned>(blocks), 1, 1, threads, 1, 1, 0,
                             stream.get(), &argument, nullptr),
               "start a formula's kernel");
}

}  // namespace gpubatch::gpu
