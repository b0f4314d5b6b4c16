#pragma once

#include "workloads/pca/passes.hpp"

namespace gpubatch::pca {

/// What the first pass finds.
struct ColumnSummary {
  size_t rows = 0;  ///< that are not left out
  size_t columns = 0;
  double variance = 0;  ///< the sum of the columns', as they are weighted and scaled

  /// What Y is multiplied by to be in the data's own units.
  [[nodiscard]] double unit() const {
    return std::sqrt(variance) * std::sqrt(static_cast<double>(rows - 1));
  }
};

/// Runs the first pass, and sets the means and scales that give YᵀY a trace of 1. A column that is
/// dropped gets a mean of NaN. Collective.
ColumnSummary measure_columns(Passes& passes);

}  // namespace gpubatch::pca
