#include "support/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "io/formats/npy.hpp"
#include "io/input_array.hpp"

namespace gpubatch::test {

TestArray::TestArray(DType type, std::vector<size_t> axes, Values numbers)
    : dtype(type), shape(std::move(axes)), values(std::move(numbers)) {
  visit(dtype, [&]<class Stored>(Stored) {
    for (long double& value : values) value = value_of(stored_as<Stored>(value));
  });
}

TestArray TestArray::random(DType type, std::vector<size_t> axes, double mean, double deviation,
                            unsigned seed) {
  std::mt19937_64 generator(seed);
  std::normal_distribution<double> normal(mean, deviation);
  Values numbers(Shape(axes).elements());
  visit(type, [&]<class Stored>(Stored) {
    using Limits = std::numeric_limits<ValueOf<Stored>>;
    for (long double& number : numbers) {
      number = std::clamp<long double>(normal(generator), Limits::lowest(), Limits::max());
      if (!is_float(type)) number = std::round(number);
    }
  });
  return {type, std::move(axes), std::move(numbers)};
}

TestArray TestArray::load(const std::string& path) {
  const io::Manifest file = io::describe_files({path}, {});
  Values numbers(file.shape.elements());
  if (!numbers.empty()) {
    const io::InputArray array(file);
    ArrayValues stored(array);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = stored[i];
  }
  return {file.dtype, file.shape.axes(), std::move(numbers)};
}

TestArray TestArray::rows(Range range) const {
  const long double* first = values.data() + range.first * shape.columns();
  return {dtype, shape.with_rows(range.count).axes(),
          Values(first, first + range.count * shape.columns())};
}

std::string TestArray::raw() const {
  std::string bytes;
  visit(dtype, [&]<class Stored>(Stored) {
    for (const long double value : values) {
      const auto element = stored_as<Stored>(value);
      bytes.append(reinterpret_cast<const char*>(&element), sizeof(element));
    }
  });
  return bytes;
}

std::string TestArray::npy() const { return io::npy_header(dtype, shape) + raw(); }

std::vector<DType> npy_dtypes() {
  std::vector<DType> dtypes = all_dtypes();
  std::erase(dtypes, DType::bfloat16);
  return dtypes;
}

double worst_error(const Values& actual, const Values& expected) {
  if (actual.size() != expected.size()) return HUGE_VAL;
  long double difference = 0;
  long double scale = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::isnan(actual[i] - expected[i])) return HUGE_VAL;
    difference = std::max(difference, std::abs(actual[i] - expected[i]));
    scale = std::max(scale, std::abs(expected[i]));
  }
  return difference == 0 ? 0 : static_cast<double>(difference / scale);
}

}  // namespace gpubatch::test
