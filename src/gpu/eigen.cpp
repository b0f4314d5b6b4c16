#include "gpu/eigen.hpp"

#include <cusolverDn.h>

#include <functional>
#include <vector>

#include "core/error.hpp"
#include "core/shared_library.hpp"

#define GPUBATCH_CUSOLVER(name) (cusolver().function<decltype(name)>(#name))

namespace gpubatch::gpu {
namespace {

const SharedLibrary& cusolver() {
  static const SharedLibrary library(GPUBATCH_CUSOLVER_LIBRARY);
  return library;
}

void check_solver(int status, const char* action) {
  if (status == 0) return;
  throw Error(std::string("cuSOLVER failed to ") + action + ", with status " +
              std::to_string(status));
}

}  // namespace

void preload_solver() noexcept {
  try {
    cusolver();
  } catch (const Error&) {  // solve_symmetric tries again, and throws.
  }
}

void solve_symmetric(const Stream& stream, double* matrix, size_t order, double* values) {
  const auto destroy = GPUBATCH_CUSOLVER(cusolverDnDestroy);
  current_device();
  cusolverDnHandle_t handle = nullptr;
  check_solver(GPUBATCH_CUSOLVER(cusolverDnCreate)(&handle), "start");
  const std::unique_ptr<cusolverDnContext, std::function<void(cusolverDnHandle_t)>> owner(handle,
                                                                                          destroy);
  check_solver(GPUBATCH_CUSOLVER(cusolverDnSetStream)(handle, stream.get()), "take a stream");

  // It reads column order, so it sees our lower triangle as its upper one.
  const auto call = [&, n = narrow<std::int64_t>(order)](auto function, auto... rest) {
    return function(handle, nullptr, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_UPPER, n,
                    CUDA_R_64F, matrix, n, CUDA_R_64F, values, CUDA_R_64F, rest...);
  };
  size_t gpu_bytes = 0;
  size_t host_bytes = 0;
  check_solver(call(GPUBATCH_CUSOLVER(cusolverDnXsyevd_bufferSize), &gpu_bytes, &host_bytes),
               "plan");
  const DeviceBuffer gpu_space(gpu_bytes);
  const DeviceBuffer gpu_info(sizeof(int));
  std::vector<std::byte> host_space(host_bytes);
  check_solver(call(GPUBATCH_CUSOLVER(cusolverDnXsyevd), gpu_space.data(), gpu_bytes,
                    host_space.data(), host_bytes, reinterpret_cast<int*>(gpu_info.data())),
               "solve");
  int info = 0;
  stream.download(&info, gpu_info.data(), sizeof(info));
  check_solver(info, "converge");
}

}  // namespace gpubatch::gpu
