#include "core/blas_setup.hpp"

#include <string_view>

#include "core/environment.hpp"
#include "core/simd.hpp"

// Weak, so that a program that calls no BLAS does not load it.
extern "C" {
[[gnu::weak]] void openblas_set_num_threads(int threads);
[[gnu::weak]] char* openblas_get_corename();
[[gnu::weak]] void gotoblas_dynamic_init();
[[gnu::weak]] void gotoblas_dynamic_quit();
}

namespace gpubatch {
namespace {

/// On a processor newer than itself, OpenBLAS falls back to kernels from 2004, at a fifth of the
/// speed. A build that holds several sets of kernels can be told to choose again.
void choose_modern_kernels() {
  if (supported_simd() == Simd::baseline ||
      openblas_get_corename() != std::string_view("Prescott") || gotoblas_dynamic_quit == nullptr ||
      gotoblas_dynamic_init == nullptr) {
    return;
  }
  set_environment_default("OPENBLAS_CORETYPE",
                          supported_simd() == Simd::avx512 ? "SkylakeX" : "Haswell");
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
}

}  // namespace

void prepare_blas() {
  if (openblas_set_num_threads == nullptr) return;
  choose_modern_kernels();
  openblas_set_num_threads(1);
}

}  // namespace gpubatch
