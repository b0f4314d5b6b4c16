#include "algorithms/pca/matrix.hpp"

#include <algorithm>
#include <cmath>

#include "core/philox.hpp"
#include "cpu/eigen.hpp"

namespace gpubatch::pca {
namespace {

Split bands_of(const Matrix& matrix) {
  return {{0, matrix.rows}, std::max<size_t>(ceil_div(matrix.rows, 32), 1024)};
}

template <class Any>
auto band_of(Any& matrix, Range rows) {
  return cpu::MatrixView<std::remove_pointer_t<decltype(matrix.values.data())>>{
      matrix.values.data() + rows.first * matrix.columns, rows.count, matrix.columns,
      matrix.columns};
}

void add_product(Matrix& to, const Matrix& a, const Matrix& b, ThreadPool& threads) {
  if (b.values.empty()) return;
  const Split bands = bands_of(a);
  threads.for_each(bands.parts(), [&](size_t i, size_t) {
    cpu::product(band_of(a, bands[i]), band_of(b, {0, b.rows}), cpu::Update::add,
                 band_of(to, bands[i]));
  });
}

/// The block's principal directions whose squared length is above `least`, at unit length.
Matrix orthonormalised(const Matrix& block, double least, ThreadPool& threads) {
  if (block.columns == 0) return block;
  cpu::EigenSystem system = cpu::solve_symmetric(overlaps(block, block, threads).values,
                                                 block.columns, block.columns, threads);
  std::erase_if(system.values, [=](double value) { return !(value > least); });
  for (double& value : system.values) value = 1 / std::sqrt(value);
  Matrix mixture = Matrix::of_vectors(system.vectors, block.columns)
                       .resized(block.columns, system.values.size());
  mixture.scale_columns(system.values);
  return product(block, mixture, threads);
}

}  // namespace

Matrix Matrix::random(size_t rows, size_t columns, std::uint64_t stream) {
  Matrix matrix = zeros(rows, columns);
  for (size_t i = 0; i < matrix.values.size(); ++i)
    matrix.values[i] = open_uniform(philox(0, i, stream)) - 0.5;
  return matrix;
}

Matrix Matrix::of_vectors(const std::vector<double>& vectors, size_t length) {
  Matrix matrix = zeros(length, vectors.size() / length);
  for (size_t i = 0; i < vectors.size(); ++i) matrix(i % length, i / length) = vectors[i];
  return matrix;
}

Matrix Matrix::resized(size_t new_rows, size_t new_columns) const {
  Matrix matrix = zeros(new_rows, new_columns);
  for (size_t i = 0; i < std::min(rows, new_rows); ++i)
    std::copy_n(values.data() + i * columns, std::min(columns, new_columns),
                matrix.values.data() + i * new_columns);
  return matrix;
}

std::vector<double> Matrix::column_norms() const {
  std::vector<double> norms(columns);
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = 0; j < columns; ++j) norms[j] += (*this)(i, j) * (*this)(i, j);
  }
  for (double& norm : norms) norm = std::sqrt(norm);
  return norms;
}

void Matrix::scale_columns(const std::vector<double>& factors) {
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = 0; j < columns; ++j) (*this)(i, j) *= factors[j];
  }
}

void Matrix::orient_columns() {
  std::vector<double> largest(columns);
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::abs(values[i]) > std::abs(largest[i % columns])) largest[i % columns] = values[i];
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (largest[i % columns] < 0) values[i] = -values[i];
  }
}

Matrix join(const Matrix& a, const Matrix& b) {
  Matrix both = a.resized(b.rows, a.columns + b.columns);
  for (size_t i = 0; i < b.rows; ++i)
    std::copy_n(b.values.data() + i * b.columns, b.columns,
                both.values.data() + i * both.columns + a.columns);
  return both;
}

Matrix overlaps(const Matrix& a, const Matrix& b, ThreadPool& threads) {
  Matrix total = Matrix::zeros(a.columns, b.columns);
  if (total.values.empty()) return total;
  const Split bands = bands_of(a);
  std::vector<Matrix> shares(bands.parts(), total);
  threads.for_each(bands.parts(), [&](size_t i, size_t) {
    cpu::transposed_product(band_of(a, bands[i]), band_of(b, bands[i]), cpu::Update::replace,
                            band_of(shares[i], {0, a.columns}));
  });
  for (const Matrix& share : shares)
    std::ranges::transform(total.values, share.values, total.values.begin(), std::plus{});
  return total;
}

Matrix product(const Matrix& a, const Matrix& b, ThreadPool& threads) {
  Matrix result = Matrix::zeros(a.rows, b.columns);
  add_product(result, a, b, threads);
  return result;
}

void subtract_product(Matrix& from, const Matrix& a, Matrix b, ThreadPool& threads) {
  for (double& value : b.values) value = -value;
  add_product(from, a, b, threads);
}

/// Twice is enough: what shrinks again the second time was only rounding.
Matrix new_directions(Matrix block, const Matrix& basis, ThreadPool& threads) {
  subtract_product(block, basis, overlaps(basis, block, threads), threads);
  std::vector<double> factors = block.column_norms();
  for (double& factor : factors) factor = factor > 1e-100 ? 1 / factor : 0;
  block.scale_columns(factors);
  block = orthonormalised(block, 1e-10, threads);
  subtract_product(block, basis, overlaps(basis, block, threads), threads);
  return orthonormalised(block, 0.25, threads);
}

}  // namespace gpubatch::pca
