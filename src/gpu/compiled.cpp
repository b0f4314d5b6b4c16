#include "gpu/compiled.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <vector>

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

/// "13.0", of the library that was loaded, which need not be the build's.
std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  check_nvrtc(GPUBATCH_NVRTC(nvrtcVersion)(&major, &minor));
  return fmt::format("{}.{}", major, minor);
}

/// NVRTC opens this library by its bare name, which fails where CUDA is off the loader's path,
/// unless it is open already.
void load_builtins() {
  Dl_info place{};
  ensure(dladdr(nvrtc().symbol("nvrtcVersion"), &place) != 0, "NVRTC is in no file");
  static const SharedLibrary builtins(std::filesystem::canonical(place.dli_fname).parent_path() /
                                      ("libnvrtc-builtins.so." + nvrtc_version()));
}

/// Machine code where NVRTC knows the card. For a newer one it is PTX, which the driver finishes.
std::string architecture_for(int capability) {
  int count = 0;
  check_nvrtc(GPUBATCH_NVRTC(nvrtcGetNumSupportedArchs)(&count));
  std::vector<int> known(narrow<size_t>(count));
  check_nvrtc(GPUBATCH_NVRTC(nvrtcGetSupportedArchs)(known.data()));
  std::erase_if(known, [&](int other) { return other > capability; });
  if (known.empty()) {
    throw Error(fmt::format("NVRTC {} no longer compiles for compute capability {}.{}",
                            nvrtc_version(), capability / 10, capability % 10));
  }
  const int highest = std::ranges::max(known);
  return fmt::format("{}_{}", highest == capability ? "sm" : "compute", highest);
}

constexpr std::array usual_options{"--std=c++20", "--fmad=false",
                                   "--device-as-default-execution-space"};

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

std::string run_nvrtc(const std::string& source, const std::string& architecture) {
  load_builtins();
  nvrtcProgram program = nullptr;
  check_nvrtc(GPUBATCH_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "formula.cu", 0, nullptr,
                                                 nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
      &program, GPUBATCH_NVRTC(nvrtcDestroyProgram));
  const std::string target = "--gpu-architecture=" + architecture;
  std::vector options(usual_options.begin(), usual_options.end());
  options.push_back(target.c_str());
  const nvrtcResult result =
      GPUBATCH_NVRTC(nvrtcCompileProgram)(program, narrow<int>(options.size()), options.data());
  const auto fetch = [&](auto get_size, auto get) {
    size_t bytes = 0;
    check_nvrtc(get_size(program, &bytes));
    std::string text(bytes, '\0');
    check_nvrtc(get(program, text.data()));
    return text;
  };
  check_nvrtc(result,
              fetch(GPUBATCH_NVRTC(nvrtcGetProgramLogSize), GPUBATCH_NVRTC(nvrtcGetProgramLog)));
  if (architecture.starts_with("compute"))
    return fetch(GPUBATCH_NVRTC(nvrtcGetPTXSize), GPUBATCH_NVRTC(nvrtcGetPTX));
  return fetch(GPUBATCH_NVRTC(nvrtcGetCUBINSize), GPUBATCH_NVRTC(nvrtcGetCUBIN));
}

/// A file is the hash of the recipe and the code together, and then the code. So one that is
/// damaged, or is for another recipe, is only compiled again.
std::optional<std::string> read_cached(const std::filesystem::path& path,
                                       const std::string& recipe) try {
  const File file = File::open(path);
  const std::string kept = file.read_text(0, file.stamp().bytes);
  std::string code = kept.substr(std::min<size_t>(kept.size(), 16));
  if (kept.starts_with(hex_hash(recipe, code))) return code;
  return std::nullopt;
} catch (const std::runtime_error&) {  // It is not there, not ours to read, or just replaced.
  return std::nullopt;
}

}  // namespace

std::string compile(const std::string& source, int capability) {
  const std::string architecture = architecture_for(capability);
  const auto folder = cache_folder();
  if (!folder) return run_nvrtc(source, architecture);
  const std::string recipe = fmt::format("{} {} {}\n{}", nvrtc_version(), architecture,
                                         fmt::join(usual_options, " "), source);
  const auto path =
      *folder / fmt::format("{}-nvrtc{}-{}", hex_hash(recipe), nvrtc_version(), architecture);
  if (auto code = read_cached(path, recipe)) return std::move(*code);
  std::string code = run_nvrtc(source, architecture);
  try {
    std::filesystem::create_directories(*folder);
    write_file_atomically(path, hex_hash(recipe, code) + code);
  } catch (const std::runtime_error&) {  // A home folder may be full or read-only.
  }
  return code;
}

Compiled::Compiled(const std::string& source) {
  const int device = current_device();
  int major = 0;
  int minor = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device),
        "describe its device");
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device),
        "describe its device");
  CUmodule module = nullptr;
  check_driver(
      GPUBATCH_DRIVER(cuModuleLoadData)(&module, compile(source, 10 * major + minor).data()),
      "load a compiled formula");
  module_.reset(module);
}

void Compiled::Unload::operator()(CUmod_st* module) const noexcept {
  // Its kernels have ended, so a failure loses nothing.
  bind_thread();
  static_cast<void>(GPUBATCH_DRIVER(cuModuleUnload)(module));
}

void Compiled::launch(const std::string& kernel, size_t blocks, unsigned threads,
                      const Stream& stream, void* argument) const {
  static const auto get_function = GPUBATCH_DRIVER(cuModuleGetFunction);
  static const auto launch_kernel = GPUBATCH_DRIVER(cuLaunchKernel);
  current_device();
  CUfunction function = nullptr;
  check_driver(get_function(&function, module_.get(), kernel.c_str()), "find a formula's kernel");
  check_driver(launch_kernel(function, narrow<unsigned>(blocks), 1, 1, threads, 1, 1, 0,
                             stream.get(), &argument, nullptr),
               "start a formula's kernel");
}

}  // namespace gpubatch::gpu
