// One-byte values, multiplied exactly on integer tensor cores.

#include "algorithms/cov/kernel.hpp"
#include "gpu/blas.hpp"
#include "gpu/for_each.cuh"

namespace gpubatch::cov {
namespace {

constexpr unsigned turn_side = 64;
constexpr unsigned turn_block_size = 256;

/// The task's columns as rows of signed bytes, and then a row of ones, whose products are the sums.
/// It is padded with zeros to whole tiles, and is the same for every task.
struct Turned {
  std::int8_t* bytes;
  size_t rows;
  size_t length;
};

template <class Stored>
constexpr int offset_of = std::is_same_v<Stored, std::uint8_t> ? 128 : 0;

template <class Stored>
__global__ void __launch_bounds__(turn_block_size)
    turn_kernel(engine::Operand input, Turned turned) {
  __shared__ alignas(4) std::int8_t tile[turn_side][turn_side + 4];
  const size_t first_row = size_t{blockIdx.x} * turn_side;
  const size_t first_column = size_t{blockIdx.y} * turn_side;
#pragma unroll
  for (unsigned i = threadIdx.x; i < turn_side * turn_side; i += turn_block_size) {
    const size_t row = first_row + i / turn_side;
    const size_t column = first_column + i % turn_side;
    int value = row < input.rows && column == input.columns ? 1 : 0;
    if (row < input.rows && column < input.columns)
      value = value_of(input.as<Stored>()[row * input.columns + column]) - offset_of<Stored>;
    tile[i % turn_side][i / turn_side] = static_cast<std::int8_t>(value);
  }
  __syncthreads();
  constexpr unsigned words = turn_side / 4;
  for (unsigned i = threadIdx.x; i < turn_side * words; i += turn_block_size) {
    std::int8_t* to = turned.bytes + (first_column + i / words) * turned.length + first_row;
    reinterpret_cast<int*>(to)[i % words] =
        reinterpret_cast<const int*>(tile[i / words])[i % words];
  }
}

/// Moves the sums to the whole number nearest each mean, still in integers.
void fill_partial(const engine::Work& work, const std::int32_t* products, size_t pitch,
                  int offset) {
  const size_t columns = work.inputs[0].columns;
  const auto rows = static_cast<std::int64_t>(work.inputs[0].rows);
  const Partial<double> partial(work.partial_as<double>(), columns);
  gpu::for_each(work.launcher, columns * columns, [=] __device__(size_t entry) {
    const size_t i = entry / columns;
    const size_t j = entry % columns;
    if (j > i) return;
    const auto pivot_for = [=](std::int64_t sum) {
      return llrint(static_cast<double>(sum) / rows);
    };
    const std::int64_t sum_i = products[columns * pitch + i];
    const std::int64_t sum_j = products[columns * pitch + j];
    const std::int64_t pivot_i = pivot_for(sum_i);
    const std::int64_t pivot_j = pivot_for(sum_j);
    partial.products(i, j) =
        products[i * pitch + j] - pivot_i * sum_j - pivot_j * sum_i + rows * pivot_i * pivot_j;
    if (j != i) return;
    partial.pivot(i) = pivot_i + offset;
    partial.deviations(i) = sum_i - rows * pivot_i;
    if (i == 0) partial.rows() = rows;
  });
}

class ByteKernel final : public engine::Kernel {
 public:
  ByteKernel(const Problem& problem, Arena& scratch)
      : columns_(problem.columns),
        turned_{nullptr, round_up(problem.columns + 1, turn_side),
                round_up(problem.step_rows, turn_side)},
        products_(scratch.take<std::int32_t>(turned_.rows * turned_.rows)),
        merges_(scratch.take<ColumnMerge>(problem.columns)) {
    turned_.bytes = scratch.take<std::int8_t>(turned_.rows * turned_.length);
  }

  void warm_up(const engine::Work& work) override {
    run(work);
    merge(work.launcher, work.partial, work.partial);
  }

  void run(const engine::Work& work) override {
    const dim3 grid(turned_.length / turn_side, turned_.rows / turn_side);
    visit(work.inputs[0].dtype, [&]<class Stored>(Stored) {
      if constexpr (sizeof(Stored) == 1) {
        turn_kernel<Stored>
            <<<grid, turn_block_size, 0, work.launcher.stream->get()>>>(work.inputs[0], turned_);
        gpu::check(cudaGetLastError(), "launch the turning of bytes");
        gpu::product_of_rows(work.cublas(), DType::int8, turned_.bytes, turned_.rows, turned_.bytes,
                             turned_.rows, turned_.length, products_, turned_.rows);
        fill_partial(work, products_, turned_.rows, offset_of<Stored>);
      }
    });
  }

  void merge(const gpu::Launcher& launcher, std::byte* left, const std::byte* right) override {
    merge_on_gpu(launcher, columns_, merges_, left, right);
  }

 private:
  size_t columns_;
  Turned turned_;
  std::int32_t* products_;
  ColumnMerge* merges_;
};

}  // namespace

bool suits_byte_kernel(const Problem& problem) {
  return problem.has_integer_cores && is_wide_bytes(problem.dtype, problem.columns) &&
         problem.step_rows <= most_byte_rows;
}

std::unique_ptr<engine::Kernel> byte_kernel(const Problem& problem,
                                            const engine::KernelSetup& setup) {
  return std::make_unique<ByteKernel>(problem, setup.scratch);
}

}  // namespace gpubatch::cov
