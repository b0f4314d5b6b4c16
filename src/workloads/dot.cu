#include <cmath>
#include <gpubatch/gpubatch.hpp>

#include "core/product_sum.hpp"
#include "engine/model/comparison.hpp"

using namespace gpubatch;

template <class Number>
struct Dot {
  using State = ProductSum<Number>;
  static constexpr double operations = 2;

  [[nodiscard]] GPUBATCH_FN State identity() const { return {}; }
  GPUBATCH_FN void update(State& sum, Number a, Number b) const { sum.add(a, b); }
  GPUBATCH_FN void combine(State& sum, const State& other) const { sum = sum + other; }
};

GPUBATCH_WORKLOAD(dot, "The sum of the products of two arrays: in float64, or exact for integers.",
                  command) {
  const auto a = command.input<double>("a", "an array");
  const auto b = command.input<double>("b", "an array of the same shape");
  const auto output = command.output<double>("output", "the sum");
  command.result("value", "the sum");
  command.version(1);
  command.reads_once();

  return [=](Run& run) {
    const size_t length = run[a].shape().elements();
    visit_sum_type(run[a].dtype(), run[b].dtype(), length, [&]<class Number>(Number) {
      using Value = decltype(ProductSum<Number>{}.value());
      run.reserve(output.as<Value>(), Shape());
      const auto sum = run.reduce(Dot<Number>{}, a.as<Number>(), b.as<Number>());
      if (sum.overflows()) throw InputError("the dot product overflows int64");
      if (!std::isfinite(sum.value())) {
        run.warn(
            "the sum is not finite: an input holds NaN or infinity, or float64 ran out of range");
      }
      run.write(output.as<Value>(), {sum.value()});
      run.result("value", sum.value());
    });

    run.tolerance(tolerance_of(DType::float64));
    run.reference([&](Verifier& verifier) {
      ArrayValues left(run[a]);
      ArrayValues right(run[b]);
      PlainSum sum{.exact = !is_float(run[a].dtype()) && !is_float(run[b].dtype())};
      for (size_t i = 0; i < length; ++i) sum.add(left[i], right[i]);
      verifier.expect_element(0, sum.value(), sum.magnitudes);
    });
  };
}
