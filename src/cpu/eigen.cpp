#include "cpu/eigen.hpp"

#include <lapack.h>

#include <algorithm>
#include <string>

#include "core/error.hpp"

namespace gpubatch::cpu {

EigenSystem solve_symmetric(std::vector<double> matrix, size_t order, size_t vectors,
                            ThreadPool& threads) {
  lapack_int info = 0;
  const auto check = [&](const char* routine) {
    if (info == 0) return;
    throw Error(std::string("LAPACK's ") + routine + " failed with info " + std::to_string(info));
  };
  const auto n = narrow<lapack_int>(order);
  std::vector<double> work(128 * order + 8192);
  std::vector<lapack_int> integers(10 * order);
  const auto work_size = narrow<lapack_int>(work.size());
  const auto integers_size = narrow<lapack_int>(integers.size());

  // One reduction to tridiagonal form serves both the values and the vectors.
  auto [diagonal, beside, reflectors] = tridiagonalise(matrix.data(), order, threads);

  EigenSystem system{diagonal, std::vector<double>(order * vectors)};
  std::vector<double> scratch = beside;
  LAPACK_dsterf(&n, system.values.data(), scratch.data(), &info);
  check("dsterf");
  std::reverse(system.values.begin(), system.values.end());
  if (vectors == 0) return system;

  const auto lowest = narrow<lapack_int>(order - vectors + 1);
  const double unused = 0;
  lapack_int found = 0;
  std::vector<lapack_int> support(2 * order);
  LAPACK_dstevr("V", "I", &n, diagonal.data(), beside.data(), &unused, &unused, &lowest, &n,
                &unused, &found, scratch.data(), system.vectors.data(), &n, support.data(),
                work.data(), &work_size, integers.data(), &integers_size, &info);
  check("dstevr");
  LAPACK_dormtr("L", "U", "N", &n, &found, matrix.data(), &n, reflectors.data(),
                system.vectors.data(), &n, work.data(), &work_size, &info);
  check("dormtr");
  for (size_t i = 0; i < vectors / 2; ++i) {
    double* vector = &system.vectors[i * order];
    std::swap_ranges(vector, vector + order, &system.vectors[(vectors - 1 - i) * order]);
  }
  return system;
}

}  // namespace gpubatch::cpu
