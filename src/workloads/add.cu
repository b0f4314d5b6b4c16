#include <gpubatch/gpubatch.hpp>

#include "engine/model/comparison.hpp"

using namespace gpubatch;

/// Adds in `Number`, and stores the sum as `Stored`.
template <class Number, class Stored>
struct Add {
  static constexpr double operations = 1;
  static constexpr const char* complaint = "the sum overflows int64";

  GPUBATCH_FN bool operator()(Number a, Number b, Stored& sum) const {
    sum = stored_as<Stored>(a + b);
    if constexpr (std::is_same_v<Number, Int128>) return sum == a + b;
    return true;
  }
};

GPUBATCH_WORKLOAD(add, "The sum of two vectors or matrices, element by element.", command) {
  const auto a = command.input<double>("a", "an array");
  const auto b = command.input<double>("b", "an array of the same shape");
  const auto output = command.output<double>("output", "the sum");
  command.result("shape", "the axes of the sum");
  command.version(1);
  command.reads_once();
  command.keeps_units();

  return [=](Run& run) {
    const Shape& shape = run[a].shape();
    require_fit(shape.rows() == run[b].shape().rows(), run[a], run[b], "they need the same shape");
    const DType dtype = result_type(run[a].dtype(), run[b].dtype());
    const auto add = [&]<class Number, class Stored>(Number, Stored) {
      run.transform(Add<Number, Stored>{}, a.as<Number>(), b.as<Number>(), output.as<Stored>());
    };
    if (dtype == DType::float16) {
      add(float{}, Half{});
    } else if (dtype == DType::float32) {
      add(float{}, float{});
    } else if (dtype == DType::float64) {
      add(double{}, double{});
    } else if (size_of(run[a].dtype()) < 8 && size_of(run[b].dtype()) < 8) {
      add(std::int64_t{}, std::int64_t{});
    } else {
      add(Int128{}, std::int64_t{});
    }
    run.result("shape", shape.axes());

    run.tolerance(tolerance_of(dtype));
    run.reference([&](Verifier& verifier) {
      ArrayValues left(run[a]);
      ArrayValues right(run[b]);
      for (size_t i = 0; i < shape.elements(); ++i) {
        verifier.expect_element(i, left[i] + right[i], std::abs(left[i]) + std::abs(right[i]));
      }
    });
  };
}
