#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "core/array.hpp"
#include "gpubatch/verifier.hpp"

namespace gpubatch {

/// A sum of products for a reference: in long double, or for integers exact modulo 2⁶⁴.
struct PlainSum {
  bool exact;
  long double total = 0;
  long double magnitudes = 0;
  std::uint64_t wrapped = 0;

  void add(long double a, long double b) {
    total += a * b;
    magnitudes += std::abs(a * b);
    if (exact) wrapped += wrap(a) * wrap(b);
  }

  [[nodiscard]] long double value() const {
    return exact ? static_cast<std::int64_t>(wrapped) : total;
  }

  static std::uint64_t wrap(long double x) {
    return x < 0 ? -static_cast<std::uint64_t>(-x) : static_cast<std::uint64_t>(x);
  }
};

/// Holds a job's results against what they should be, and counts the misses.
class Comparison final : public Verifier {
 public:
  /// `output` is the main output, or null if there is none.
  Comparison(const Array* output, double rtol);

  /// Makes the elements that follow those of another output.
  void turn_to(const Array& output);
  /// Throws if there is none.
  [[nodiscard]] const Array& output() const;
  [[nodiscard]] PlainSum new_sum() const { return {!is_float(output().dtype())}; }
  void expect_sum(size_t index, const PlainSum& sum) {
    expect_element(index, sum.value(), sum.magnitudes);
  }
  void expect_equal(const std::string& name, long double actual, long double expected);
  /// For a result that is no number.
  void expect_text(const std::string& name, const std::string& actual, const std::string& expected);
  /// Compares every element, on the scale of the largest in its column.
  void expect_array(const Array& expected);

  [[nodiscard]] bool passed() const { return misses_ == 0; }
  [[nodiscard]] size_t compared() const { return compared_; }
  [[nodiscard]] double rtol() const { return rtol_; }
  [[nodiscard]] double worst_error() const { return worst_error_; }
  /// "3 of 100 values differ; the first is ...".
  [[nodiscard]] std::string complaint() const;

 private:
  void compare_element(size_t index, long double expected, long double scale) override;
  void compare_value(const std::string& name, long double actual, long double expected,
                     long double scale) override;
  /// Counts a miss, and returns true if it is the first.
  bool first_miss(long double actual, long double expected, long double scale, bool exact);

  const Array* output_ = nullptr;
  std::optional<ArrayValues> values_;
  double rtol_;
  size_t compared_ = 0;
  size_t misses_ = 0;
  double worst_error_ = 0;
  std::string first_miss_;
};

/// A fair --rtol for results that are rounded to `dtype`.
double tolerance_of(DType dtype);

}  // namespace gpubatch
