#include "spectrum/missing.hpp"

#include <array>
#include <cmath>

#include "core/error.hpp"

namespace gpubatch::spectrum {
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

}  // namespace gpubatch::spectrum
