#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "algorithms/cov/partial.hpp"
#include "engine/model/output.hpp"
#include "io/source.hpp"

namespace gpubatch::cov {

/// What to do about NaN and infinity. Those that propagate spoil only their own column's results.
enum class Missing { error, omit, propagate };

struct Parameters {
  size_t ddof = 1;
  bool correlation = false;
  bool single_precision = false;
  Missing missing = Missing::error;
  bool keeps_input = true;  ///< resident, for later passes
  size_t finish_bytes = 0;  ///< that the caller allocates on rank 0 while it uses the matrix
};

struct Outputs {
  engine::Output* matrix = nullptr;
  engine::Output* mean = nullptr;
};

/// The covariance or correlation matrix, read off the final partial, so it lasts until the next
/// pass. Exactly symmetric.
class Matrix {
 public:
  Matrix(const Parameters& parameters, size_t columns, const double* partial)
      : partial_(partial, columns),
        rows_(partial_.rows()),
        divisor_(rows_ - static_cast<double>(parameters.ddof)) {
    for (size_t i = 0; parameters.correlation && i < columns; ++i) {
      deviations_.push_back(std::sqrt(covariance(i, i)));
    }
  }

  [[nodiscard]] size_t rows() const { return static_cast<size_t>(rows_); }
  [[nodiscard]] double mean(size_t i) const {
    return partial_.pivot(i) + partial_.deviations(i) / rows_;
  }

  [[nodiscard]] double covariance(size_t i, size_t j) const {
    if (j > i) std::swap(i, j);
    const double excess = partial_.deviations(i) * (partial_.deviations(j) / rows_);
    const double value = (partial_.products(i, j) - excess) / divisor_;
    return i == j && value < 0 ? 0 : value;
  }

  double operator()(size_t i, size_t j) const {
    if (deviations_.empty()) return covariance(i, j);
    const double scale = deviations_[i] * deviations_[j];
    if (!(scale > 0)) return NAN;  // a constant column correlates with nothing
    return i == j ? 1 : std::clamp(covariance(i, j) / scale, -1.0, 1.0);
  }

 private:
  Partial<const double> partial_;
  double rows_;
  double divisor_;
  std::vector<double> deviations_;  ///< only for a correlation
};

/// Runs the pass, and checks nothing of its result. Only rank 0 gets the matrix. Collective.
std::optional<Matrix> accumulate(engine::Runner& runner, const io::Source& x,
                                 const Parameters& parameters);

/// The same, but it refuses too few rows and variances that are out of range, and fills `outputs`.
std::optional<Matrix> covariance(engine::Runner& runner, const io::Source& x,
                                 const Parameters& parameters, const Outputs& outputs);

/// The mean and the matrix by two plain passes in long double.
void reference(const Parameters& parameters, const Array& input, const Matrix& actual,
               Comparison& comparison);

// What pca shares.

/// The labels of an output with a row for each column of `input`. `headings` and `across` are of
/// the output's columns, for a table and for a grid.
io::Labels labels_by_column(const io::Source& input, const std::string& name,
                            const std::vector<std::string>& headings,
                            const std::vector<io::Axis>& across);

/// Gives the output on rank 0, if anybody wants it.
const io::OutputArray* reserve_mean(engine::Runner& runner, const io::Source& input,
                                    engine::Output* output);

/// The message for the first element that is not finite. It tells a column that is missing
/// throughout, as under a land mask, from a gap in a row.
std::string explain_missing(const io::Source& input, size_t element);

inline constexpr const char* advice_for_columns =
    "`gpubatch pca --nan drop-columns` leaves such columns out";

}  // namespace gpubatch::cov
