// Scales each row to length 1, with a hand-written kernel. A row of zeros stays as it is.
//   gpubatch build normalise.cu
//   mpirun -n 2 ./gpubatch-normalise embeddings.npy -o unit.npy --verify

#include <cmath>
#include <gpubatch/gpubatch.hpp>

using gpubatch::Tile;

GPUBATCH_FN inline float scaled(float value, double squares) {
  return squares == 0 ? value : static_cast<float>(value / std::sqrt(squares));
}

#ifdef __CUDACC__
// A warp to a row, so that its loads are neighbours and its sum has a fixed order.
__global__ void normalise_rows(Tile<const float> x, Tile<float> unit) {
  const size_t row = size_t{blockIdx.x} * blockDim.y + threadIdx.y;
  if (row >= x.rows) return;
  double squares = 0;
  for (size_t j = threadIdx.x; j < x.columns; j += warpSize)
    squares += double{x(row, j)} * x(row, j);
  for (int other = warpSize / 2; other > 0; other /= 2)
    squares += __shfl_xor_sync(~0U, squares, other);
  for (size_t j = threadIdx.x; j < x.columns; j += warpSize)
    unit(row, j) = scaled(x(row, j), squares);
}
#endif

struct Normalise {
  void on_cpu(Tile<const float> x, Tile<float> unit) const {
    for (size_t row = 0; row < x.rows; ++row) {
      double squares = 0;
      for (size_t j = 0; j < x.columns; ++j) squares += double{x(row, j)} * x(row, j);
      for (size_t j = 0; j < x.columns; ++j) unit(row, j) = scaled(x(row, j), squares);
    }
  }

#ifdef __CUDACC__
  void on_gpu(const gpubatch::Stream& stream, Tile<const float> x, Tile<float> unit) const {
    const dim3 block(32, 8);
    normalise_rows<<<gpubatch::ceil_div(x.rows, block.y), block, 0, stream>>>(x, unit);
  }
#endif
};

GPUBATCH_WORKLOAD(normalise, "Scales each row to length 1.", command) {
  const auto x = command.input<float>("x", "one vector in each row");
  const auto unit = command.output<float>("output", "the scaled rows");
  command.reads_once();
  return [=](gpubatch::Run& run) { run.transform_tiles(Normalise{}, x, unit); };
}
