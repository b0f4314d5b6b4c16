// What cov and pca say of their input's columns, in labels and in messages.

#include <array>
#include <cmath>

#include "algorithms/cov/cov.hpp"

namespace gpubatch::cov {
namespace {

/// Judged by a few rows from the first to the last.
bool is_missing_throughout(const io::Source& input, size_t column) {
  constexpr size_t steps = 7;
  try {
    for (size_t i = 0; i <= steps; ++i) {
      alignas(double) std::array<std::byte, sizeof(double)> stored{};
      const size_t row = (input.shape().rows() - 1) * i / steps;
      input.read({row * input.shape().columns() + column, 1}, stored.data());
      if (std::isfinite(Elements{input.dtype(), stored.data()}.at<double>(0))) return false;
    }
  } catch (const Error&) {  // Under --distribute scatter, this rank need not see the file.
    return false;
  }
  return true;
}

}  // namespace

std::string explain_missing(const io::Source& input, size_t element) {
  const std::string fault = input.locate(element) + " is NaN or infinity";
  if (!is_missing_throughout(input, element % input.shape().columns()))
    return fault + "; --nan omit drops such rows";
  return fault + ", and its column seems to be so in every row; " + advice_for_columns;
}

io::Labels labels_by_column(const io::Source& input, const std::string& name,
                            const std::vector<std::string>& headings,
                            const std::vector<io::Axis>& across) {
  const std::vector<io::Axis> axes = input.column_axes();
  // Without names, a table stays bare numbers.
  io::Labels labels =
      input.names().empty() ? io::Labels{} : io::Labels{headings, "column", input.names()};
  labels.axes = io::grid_labels(axes, across).axes;
  labels.name = name;
  if (across.empty() && !axes.empty()) labels.attributes = input.labels().attributes;
  return labels;
}

const io::OutputArray* reserve_mean(engine::Runner& runner, const io::Source& input,
                                    engine::Output* output) {
  if (output == nullptr) return nullptr;
  return runner.reserve(output->open(runner, DType::float64, Shape({input.shape().columns()}),
                                     labels_by_column(input, "mean", {"mean"}, {})));
}

}  // namespace gpubatch::cov
