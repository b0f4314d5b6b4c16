// Logistic regression by Newton's method: a loop of passes over data that stays on the GPU.
//   gpubatch build logistic.cu
//   mpirun -n 2 ./gpubatch-logistic images.npy labels.npy --label 8 -o weights.npy

#include <cblas.h>
#ifdef __CUDACC__
#include <cublas_v2.h>
#endif

#include <cmath>
#include <gpubatch/gpubatch.hpp>

using namespace gpubatch;

// LAPACK's solver for positive definite systems.
extern "C" void dposv_(const char* triangle, const int* size, const int* sides, double* matrix,
                       const int* stride, double* side, const int* side_stride, int* info,
                       size_t triangle_length);

// The weights are one for each column, and then the intercept.
template <class Values>
GPUBATCH_FN double margin_of(const Values& row, Span<const double> weights) {
  double margin = weights[weights.size() - 1];
  for (size_t j = 0; j + 1 < weights.size(); ++j) margin += weights[j] * row[j];
  return margin;
}

// With p the predicted probability and s = p(1 - p), a row x becomes z = (x√s, √s, (p - y) / √s).
// Then ZᵀZ holds both the Hessian and, in its last row, the gradient.
GPUBATCH_FN inline void weigh(const double* x, double margin, bool y, Span<double> z, size_t first,
                              size_t stride) {
  const double p = 1 / (1 + std::exp(-margin));
  const double root = std::sqrt(std::fmax(p * (1 - p), 1e-30));
  for (size_t j = first; j < z.size(); j += stride) {
    z[j] = j + 2 < z.size() ? x[j] * root : (j + 2 == z.size() ? root : (p - y) / root);
  }
}

#ifdef __CUDACC__
// A warp to a row.
__global__ void weigh_rows(Tile<const double> x, Tile<const int64_t> labels, int64_t label,
                           Span<const double> weights, double* z) {
  const size_t row = blockIdx.x;
  double margin = threadIdx.x == 0 ? weights[x.columns] : 0;
  for (size_t j = threadIdx.x; j < x.columns; j += warpSize) margin += weights[j] * x(row, j);
  for (int other = warpSize / 2; other > 0; other /= 2)
    margin += __shfl_xor_sync(~0U, margin, other);
  const size_t width = x.columns + 2;
  weigh(&x(row, 0), margin, labels(row, 0) == label, {z + row * width, width}, threadIdx.x,
        warpSize);
}
#endif

// The state is the lower triangle of ZᵀZ, column by column.
struct Derivatives {
  int64_t label;

  void on_cpu(Span<double> sums, Tile<const double> x, Tile<const int64_t> labels,
              Span<const double> weights, Span<double> z) const {
    const size_t width = x.columns + 2;
    for (size_t row = 0; row < x.rows; ++row) {
      weigh(&x(row, 0), margin_of(&x(row, 0), weights), labels(row, 0) == label,
            {&z[row * width], width}, 0, 1);
    }
    const auto n = static_cast<int>(width);
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, n, static_cast<int>(x.rows), 1, z.data(),
                n, 0, sums.data(), n);
  }

#ifdef __CUDACC__
  void on_gpu(const Stream& stream, Span<double> sums, Tile<const double> x,
              Tile<const int64_t> labels, Span<const double> weights, Span<double> z) const {
    weigh_rows<<<x.rows, 32, 0, stream>>>(x, labels, label, weights, z.data());
    const auto n = static_cast<int>(x.columns + 2);
    const double one = 1;
    const double zero = 0;
    if (cublasDsyrk(stream.cublas(), CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, n,
                    static_cast<int>(x.rows), &one, z.data(), n, &zero, sums.data(),
                    n) != CUBLAS_STATUS_SUCCESS) {
      throw Error("cublasDsyrk failed");
    }
  }
#endif
};

// Moves the weights to the least of the penalised loss's quadratic model, and returns by how much
// that model falls.
static double newton_step(std::vector<double> sums, const std::vector<double>& penalties,
                          std::vector<double>& weights) {
  const size_t width = weights.size() + 1;
  std::vector<double> gradient(weights.size());
  for (size_t j = 0; j < weights.size(); ++j) {
    gradient[j] = sums[j * width + width - 1] + penalties[j] * weights[j];
    sums[j * width + j] += penalties[j];
  }
  std::vector<double> step = gradient;
  const auto size = static_cast<int>(weights.size());
  const int stride = size + 1;
  const int sides = 1;
  int info = 0;
  dposv_("L", &size, &sides, sums.data(), &stride, step.data(), &size, &info, 1);
  double fall = 0;
  for (size_t j = 0; j < weights.size(); ++j) {
    weights[j] -= step[j];
    fall += gradient[j] * step[j] / 2;
  }
  if (info != 0 || !std::isfinite(fall)) {
    throw InputError("the Hessian is singular or holds NaN; check the data, or raise --ridge");
  }
  return fall;
}

struct Score {
  struct State {
    double loss;
    uint64_t right;
  };
  int64_t label;

  GPUBATCH_FN State identity() const { return {}; }
  GPUBATCH_FN void update(State& score, Row<double> x, int64_t y,
                          Span<const double> weights) const {
    const double agreement = (y == label ? 1 : -1) * margin_of(x, weights);
    score.loss += std::fmax(-agreement, 0.0) + std::log1p(std::exp(-std::fabs(agreement)));
    score.right += agreement > 0;
  }
  GPUBATCH_FN void combine(State& score, const State& other) const {
    score = {score.loss + other.loss, score.right + other.right};
  }
};

GPUBATCH_WORKLOAD(logistic, "Tells one class from the rest, by logistic regression.", command) {
  const auto x = command.input<double>("x", "one example in each row");
  const auto y = command.input<int64_t>("y", "the class of each row");
  const auto start = command.optional_input<double>("start", "go on from an earlier fit's output");
  const auto output = command.output<double>("output", "the weights, and then the intercept,");
  const auto label = command.option<int64_t>("label", "the class to tell from the rest", 1);
  const auto ridge =
      command.option("ridge", "the penalty is half this times the weights' squares", 1.0);
  const auto penalise_all = command.flag("penalise-intercept", "count it among the weights");
  const auto most = command.option<size_t>("iterations", "the most steps to take", 25);
  command.result("names", "the column of each weight, if x names its columns");
  command.result("iterations", "the steps taken");
  command.result("converged", "whether the last one gained next to nothing");
  command.result("loss", "the mean log loss");
  command.result("accuracy", "the share of rows that are predicted right");

  return [=](Run& run) {
    if (run[y].shape().columns() != 1) throw InputError(run[y].description() + " is no vector");
    const auto count = static_cast<double>(run[x].shape().rows());
    const size_t width = run[x].shape().columns() + 2;
    if (run.has(start) && run[start].shape().elements() != width - 1)
      throw InputError(run[start].description() + " is no fit of " + run[x].description());
    auto weights = run.has(start) ? run.load(start) : std::vector<double>(width - 1);
    std::vector<double> penalties(weights.size(), run[ridge]);
    if (!run[penalise_all]) penalties.back() = 0;
    bool converged = false;
    run.reserve(output, Shape({weights.size()}));

    const size_t iterations = run.iterate(std::tie(weights, converged), run[most], [&](size_t) {
      auto sums = run.reduce_tiles(Derivatives{run[label]}, std::vector<double>(width * width), x,
                                   y, run.share(weights), Scratch<double>{.per_row = width});
      converged = newton_step(std::move(sums), penalties, weights) < 1e-12 * count;
      return !converged;
    });

    const auto score = run.reduce(Score{run[label]}, rows(x), y, run.share(weights));
    run.write(output, weights);
    run.result("iterations", iterations);
    run.result("converged", converged);
    run.result("loss", score.loss / count);
    run.result("accuracy", static_cast<double>(score.right) / count);
    if (!run[x].names().empty()) run.result("names", run[x].names());
    if (!converged) run.warn("the fit has not converged; give its output to --start to go on");
  };
}
