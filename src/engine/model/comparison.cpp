#include "engine/model/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace gpubatch {
namespace {

long double relative_error(long double actual, long double expected, long double scale) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(expected)) return HUGE_VALL;
  return std::abs(actual - expected) / std::max(std::abs(expected), scale);
}

std::string describe_miss(const std::string& name, long double actual, long double expected) {
  return fmt::format("{} is {:.19g}, not {:.19g}", name, actual, expected);
}

}  // namespace

Comparison::Comparison(const Array* output, double rtol) : rtol_(rtol) {
  if (output != nullptr) turn_to(*output);
}

void Comparison::turn_to(const Array& output) {
  output_ = &output;
  values_.emplace(output);
}

const Array& Comparison::output() const {
  if (output_ == nullptr) throw Error("the reference expects elements, but no output is written");
  return *output_;
}

bool Comparison::first_miss(long double actual, long double expected, long double scale,
                            bool exact) {
  const auto error = static_cast<double>(relative_error(actual, expected, scale));
  ++compared_;
  worst_error_ = std::max(worst_error_, error);
  return error > (exact ? 0 : rtol_) && ++misses_ == 1;
}

void Comparison::compare_element(size_t index, long double expected, long double scale) {
  const bool exact = !is_float(output().dtype());
  if (!exact) {  // What overflows or underflows the output's type is expected to do so.
    expected = visit(output().dtype(), [&]<class Stored>(Stored) {
      return static_cast<long double>(value_of(stored_as<Stored>(expected)));
    });
  }
  if (first_miss((*values_)[index], expected, scale, exact)) {
    const size_t columns = output().shape().columns();
    first_miss_ = describe_miss(fmt::format("row {}, column {}", index / columns, index % columns),
                                (*values_)[index], expected);
  }
}

void Comparison::compare_value(const std::string& name, long double actual, long double expected,
                               long double scale) {
  if (first_miss(actual, expected, scale, false)) {
    first_miss_ = describe_miss(name, actual, expected);
  }
}

void Comparison::expect_equal(const std::string& name, long double actual, long double expected) {
  if (first_miss(actual, expected, 0, true)) first_miss_ = describe_miss(name, actual, expected);
}

void Comparison::expect_text(const std::string& name, const std::string& actual,
                             const std::string& expected) {
  if (first_miss(actual == expected ? 1 : 0, 1, 0, true)) {
    first_miss_ = fmt::format("{} is {}, not {}", name, actual, expected);
  }
}

void Comparison::expect_array(const Array& expected) {
  const size_t elements = expected.shape().elements();
  constexpr size_t most_scales = size_t{1} << 16;  // wider tables share them
  const size_t columns = output().shape().columns();
  std::vector<long double> scales(std::min(columns, most_scales));
  const auto scale_of = [&](size_t index) -> long double& {
    return scales[index % columns % most_scales];
  };
  ArrayValues values(expected);
  for (size_t i = 0; i < elements; ++i) {
    if (std::isfinite(values[i])) scale_of(i) = std::max(scale_of(i), std::abs(values[i]));
  }
  for (size_t i = 0; i < elements; ++i) expect_element(i, values[i], scale_of(i));
}

std::string Comparison::complaint() const {
  return fmt::format("{} of {} values differ (--rtol {}); first, {}", misses_, compared_, rtol_,
                     first_miss_);
}

double tolerance_of(DType dtype) {
  if (dtype == DType::bfloat16) return 2e-2;
  if (dtype == DType::float16) return 2e-3;
  return dtype == DType::float32 ? 1e-5 : 1e-12;
}

}  // namespace gpubatch
