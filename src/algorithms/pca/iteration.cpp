// Block Davidson without a preconditioner. Each pass adds the residuals of the best vectors so far
// to a small basis. A full basis is cut back to the last two sets of best vectors, which keeps most
// of the speed of a Krylov method.

#include "algorithms/pca/iteration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "algorithms/pca/chebyshev.hpp"

namespace gpubatch::pca {
namespace {

constexpr size_t blocks_in_basis = 4;
/// A residual counts against its own eigenvalue, or this share of the first, whose rounding is in
/// all.
constexpr double least_share = 1e-4;

struct Subspace {
  Matrix basis;
  Matrix images;  ///< YᵀY times the basis
  Matrix best;    ///< the best vectors, in terms of the basis
  Matrix next;    ///< the directions to add
  std::vector<double> values;

  [[nodiscard]] auto tied() {
    const auto of = [](Matrix& matrix) {
      return std::tie(matrix.rows, matrix.columns, matrix.values);
    };
    return std::tuple_cat(of(basis), of(images), of(best), of(next), std::tie(values));
  }
};

Matrix matrix_at(const double* values, size_t rows, size_t columns) {
  return {rows, columns, {values, values + rows * columns}};
}

/// The first eigenvectors of a partial. Rows that are not finite are to be omitted.
Matrix eigenvectors_of(const Solver& solver, const double* matrix, const SolverOptions& aim) {
  const size_t order = solver.order();
  std::vector<bool> is_kept(order);
  for (size_t i = 0; i < order; ++i) is_kept[i] = std::isfinite(matrix[i * order + i]);
  const auto fill_row = [&](size_t i, double* row) {
    for (size_t j = 0; j <= i; ++j) row[j] = is_kept[i] && is_kept[j] ? matrix[i * order + j] : 0;
  };
  // With room to spare, since the residual grows on the way back from the Gram matrix.
  return first_eigenvectors(solver, fill_row, aim.k, aim.width, aim.tolerance / 100);
}

/// On rank 0; there may be fewer than a block, or none.
Matrix first_directions(Passes& passes, const SolverOptions& aim, const Solver& solver) {
  engine::Runner& runner = passes.runner;
  const size_t rows = passes.input.shape().rows();
  const size_t columns = passes.input.shape().columns();
  const auto on_root = [&](const std::function<Matrix()>& make) {
    Matrix matrix;
    runner.from_root({}, [&] { matrix = make(); });
    return matrix;
  };
  if (aim.method == Method::iteration) return {columns, 0};
  if (aim.method == Method::covariance) {
    const double* covariance = passes.product(Product::covariance, {}, "covariance");
    return on_root([&] { return eigenvectors_of(solver, covariance, aim); });
  }
  const double* gram = passes.product(Product::gram, {}, "Gram matrix");
  const Matrix left = shared(
      runner, [&] { return eigenvectors_of(solver, gram, aim); }, rows, aim.width);
  const double* right = passes.product(Product::transposed, left, "components");
  return on_root([&] { return matrix_at(right, columns, aim.width); });
}

/// A full orthonormal block, with random directions where those given do not suffice.
Matrix first_block(Matrix directions, const std::vector<double>& means, size_t width,
                   ThreadPool& threads) {
  Matrix block{directions.rows, 0};
  for (std::uint64_t attempt = 0; block.columns < width; ++attempt) {
    if (attempt > 0) directions = Matrix::random(block.rows, width - block.columns, attempt);
    for (size_t i = 0; i < directions.rows; ++i) {
      if (std::isnan(means[i]))
        std::fill_n(directions.values.data() + i * directions.columns, directions.columns, 0.0);
    }
    block = join(block, new_directions(directions, block, threads));
  }
  return block;
}

void cut_back(Subspace& space, const Matrix& earlier, ThreadPool& threads) {
  const Matrix kept =
      join(space.best,
           new_directions(earlier.resized(space.best.rows, earlier.columns), space.best, threads));
  space.basis = product(space.basis, kept, threads);
  space.images = product(space.images, kept, threads);
  space.best = overlaps(kept, space.best, threads);
}

/// Takes up the images of the next directions, and returns the residual.
double advance(Subspace& space, const Matrix& images, const SolverOptions& aim,
               ThreadPool& threads) {
  space.basis = join(space.basis, space.next);
  space.images = join(space.images, images.resized(images.rows, space.next.columns));
  const size_t size = space.basis.columns;
  const cpu::EigenSystem system = cpu::solve_symmetric(
      overlaps(space.basis, space.images, threads).values, size, aim.width, threads);
  const Matrix earlier = std::exchange(space.best, Matrix::of_vectors(system.vectors, size));
  space.values = system.values;

  Matrix residuals = product(space.images, space.best, threads);
  Matrix stretched = space.best;
  stretched.scale_columns(space.values);
  subtract_product(residuals, space.basis, stretched, threads);
  const std::vector<double> norms = residuals.column_norms();
  double residual = 0;
  for (size_t j = 0; j < aim.k; ++j)
    residual =
        std::max(residual, norms[j] / std::max(space.values[j], least_share * space.values[0]));
  space.next = {residuals.rows, 0};
  if (residual <= aim.tolerance) return residual;

  if (size + aim.width > blocks_in_basis * aim.width) cut_back(space, earlier, threads);
  space.next = new_directions(std::move(residuals), space.basis, threads);
  return residual;
}

Eigenpairs best_pairs(const Subspace& space, size_t k, double residual, size_t iterations,
                      ThreadPool& threads) {
  Eigenpairs pairs{{},
                   product(space.basis, space.best.resized(space.best.rows, k), threads),
                   residual,
                   iterations};
  for (size_t i = 0; i < k; ++i) pairs.values.push_back(std::max(space.values[i], 0.0));
  pairs.vectors.orient_columns();
  return pairs;
}

/// A block times a symmetric matrix, of which only a tile at a time is written out.
Matrix symmetric_product(const std::function<double(size_t, size_t)>& entry, const Matrix& block,
                         ThreadPool& threads) {
  const size_t width = block.columns;
  Matrix images = Matrix::zeros(block.rows, width);
  const Split tiles{{0, block.rows}, 128};
  threads.for_each(tiles.parts(), [&](size_t band, size_t) {
    const Range rows = tiles[band];
    Matrix tile = Matrix::zeros(rows.count, tiles.part_size);
    for (size_t part = 0; part < tiles.parts(); ++part) {
      const Range across = tiles[part];
      for (size_t i = 0; i < rows.count; ++i) {
        for (size_t j = 0; j < across.count; ++j)
          tile(i, j) = entry(rows.first + i, across.first + j);
      }
      cpu::product<double>({tile.values.data(), rows.count, across.count, tile.columns},
                           {&block.values[across.first * width], across.count, width, width},
                           cpu::Update::add, {&images(rows.first, 0), rows.count, width, width});
    }
  });
  return images;
}

}  // namespace

Matrix shared(engine::Runner& runner, const std::function<Matrix()>& make, size_t rows,
              size_t columns) {
  Matrix matrix = Matrix::zeros(rows, columns);
  runner.from_root(std::as_writable_bytes(std::span(matrix.values)), [&] {
    std::ranges::copy(make().resized(rows, columns).values, matrix.values.begin());
  });
  return matrix;
}

Eigenpairs find_eigenpairs(Passes& passes, const SolverOptions& aim, const Solver& solver) {
  engine::Runner& runner = passes.runner;
  const size_t columns = passes.input.shape().columns();
  ThreadPool threads(runner.job.placement.threads);
  Subspace space;
  struct {
    double residual = HUGE_VAL;
    size_t directions = 0;
  } outlook;

  // The start is a step of the loop, so that a checkpoint does not keep its large matrix.
  const auto step = [&](size_t number) {
    if (number == 0) {
      Matrix directions = first_directions(passes, aim, solver);
      runner.from_root({}, [&] {
        space.next = first_block(std::move(directions), passes.scaling.means, aim.width, threads);
      });
      return true;
    }
    std::string title = fmt::format("iteration {}", number);
    if (number > 1) title += fmt::format(", residual {:.1e}", outlook.residual);
    const Matrix block = shared(
        runner, [&] { return space.next; }, columns, aim.width);
    const double* images = passes.product(Product::image, block, title);
    runner.from_root(std::as_writable_bytes(std::span(&outlook, 1)), [&] {
      outlook.residual = advance(space, matrix_at(images, columns, aim.width), aim, threads);
      outlook.directions = space.next.columns;
    });
    return outlook.directions > 0;
  };
  const size_t steps = engine::iterate(runner, std::tuple_cat(space.tied(), std::tie(outlook)),
                                       aim.most_iterations + 1, step);

  if (!runner.job.is_root()) return {};
  return best_pairs(space, aim.k, outlook.residual, steps - 1, threads);
}

Eigenpairs eigenpairs_of(const std::function<double(size_t, size_t)>& entry,
                         const std::vector<double>& means, const SolverOptions& aim,
                         const Solver& solver) {
  Matrix start =
      first_eigenvectors(solver, Solver::rows_of(entry), aim.k, aim.width, aim.tolerance / 100);
  ThreadPool threads = solver.threads();
  Subspace space;
  space.next = first_block(std::move(start), means, aim.width, threads);
  double residual = HUGE_VAL;
  size_t iterations = 0;
  for (; space.next.columns > 0 && iterations < aim.most_iterations; ++iterations)
    residual = advance(space, symmetric_product(entry, space.next, threads), aim, threads);
  return best_pairs(space, aim.k, residual, iterations, threads);
}

}  // namespace gpubatch::pca
