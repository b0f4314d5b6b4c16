#include "algorithms/pca/solver.hpp"

#include <algorithm>
#include <cmath>

#include "gpu/eigen.hpp"

namespace gpubatch::pca {
namespace {

size_t band_rows(size_t order) { return std::min(order, ceil_div(2 * mib, order)); }

bool suits_gpu(const engine::Job& job, size_t order) {
  // Below this, the CPU is done before cuSOLVER has loaded.
  constexpr size_t least_order = 1024;
  if (!job.placement.gpu || order < least_order) return false;
  // It takes about five times the matrix, and the passes keep the other half.
  const size_t room =
      std::min(job.placement.gpu->memory_bytes / 2, job.settings.memory.value_or(SIZE_MAX));
  return order * order <= room / (5 * sizeof(double));
}

void fill_band(const Solver::FillRow& fill_row, Range rows, size_t order, double* band,
               ThreadPool& threads) {
  const Split blocks{rows, 16};
  threads.for_each(blocks.parts(), [&](size_t block, size_t) {
    for (size_t i = blocks[block].first; i < blocks[block].end(); ++i)
      fill_row(i, band + (i - rows.first) * order);
  });
}

cpu::EigenSystem solve_on_gpu(const gpu::Stream& stream, const gpu::DeviceBuffer& uploaded,
                              size_t order, size_t vectors) {
  const gpu::DeviceBuffer room(order * sizeof(double));
  auto* matrix = reinterpret_cast<double*>(uploaded.data());
  auto* values = reinterpret_cast<double*>(room.data());
  if constexpr (gpu::compiled_in) gpu::solve_symmetric(stream, matrix, order, values);

  cpu::EigenSystem system{std::vector<double>(order), std::vector<double>(vectors * order)};
  stream.download(system.values.data(), values, order * sizeof(double));
  std::ranges::reverse(system.values);
  for (size_t i = 0; i < vectors; ++i)
    stream.download(&system.vectors[i * order], matrix + (order - 1 - i) * order,
                    order * sizeof(double));
  return system;
}

}  // namespace

Solver::Solver(engine::Runner& runner, size_t order)
    : runner_(runner), order_(order), on_gpu_(suits_gpu(runner.job, order)) {
  if constexpr (gpu::compiled_in) {
    if (on_gpu_ && runner.job.is_root()) loader_ = std::jthread(gpu::preload_solver);
  }
}

ThreadPool Solver::threads() const { return runner_.threads_between_passes(); }

size_t Solver::host_bytes(size_t vectors) const {
  return order_ *
         ((on_gpu_ ? band_rows(order_) : order_) + std::min(2 * vectors, 4 * order_) + 320) *
         sizeof(double);
}

/// The matrix goes there a band at a time, and is never whole on the host.
gpu::DeviceBuffer Solver::upload(const FillRow& fill_row, const gpu::Stream& stream) const {
  ThreadPool pool = threads();
  gpu::DeviceBuffer matrix(order_ * order_ * sizeof(double));
  const Split bands{{0, order_}, band_rows(order_)};
  std::vector<double> band(bands.part_size * order_);
  const gpu::Pin pin(std::as_writable_bytes(std::span(band)).data(), band.size() * sizeof(double));
  const size_t row_bytes = order_ * sizeof(double);
  for (size_t i = 0; i < bands.parts(); ++i) {
    fill_band(fill_row, bands[i], order_, band.data(), pool);
    stream.copy(matrix.data() + bands[i].first * row_bytes, band.data(),
                bands[i].count * row_bytes);
    stream.wait();
  }
  return matrix;
}

cpu::EigenSystem Solver::solve(const FillRow& fill_row, size_t vectors) const {
  if (on_gpu_) {
    try {
      const gpu::Stream stream;
      return solve_on_gpu(stream, upload(fill_row, stream), order_, vectors);
    } catch (const Error& error) {
      // CUDA 12 refuses orders above about 25,000, and by now the whole input has been read.
      if (error.status() != ExitStatus::failed) throw;
      runner_.warn(std::string(error.what()) + "; the CPU found the eigenvectors instead");
    }
  }
  ThreadPool pool = threads();
  std::vector<double> matrix(order_ * order_);
  fill_band(fill_row, {0, order_}, order_, matrix.data(), pool);
  return cpu::solve_symmetric(std::move(matrix), order_, vectors, pool);
}

}  // namespace gpubatch::pca
