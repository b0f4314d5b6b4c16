#include <fmt/format.h>

#include "core/units.hpp"
#include "engine/workload.hpp"
#include "workloads/generate/generate.hpp"

namespace gpubatch::generate {
namespace {

std::uint64_t constant_bits(const std::string& text, DType dtype) {
  const bool special = is_float(dtype) && (text == "nan" || text == "inf" || text == "-inf");
  if (!special) {
    try {
      parse_real(text);
    } catch (const InputError&) {
      throw InputError(fmt::format("'{}' is not uniform, normal, bits or a number", text));
    }
  }
  return visit(dtype, [&]<class Stored>(Stored) {
    // A long double holds every 64-bit integer, but would round a float64 twice.
    const long double number =
        is_float(dtype) ? std::strtod(text.c_str(), nullptr) : std::strtold(text.c_str(), nullptr);
    using Limits = std::numeric_limits<ValueOf<Stored>>;
    const bool in_range = special || (number >= Limits::lowest() && number <= Limits::max());
    const auto element = stored_as<Stored>(in_range ? number : 0);
    const long double stored = value_of(element);
    if (!in_range || (is_float(dtype) ? !special && std::isinf(stored) : stored != number)) {
      throw InputError(fmt::format("{} cannot hold {}", name_of(dtype), text));
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, &element, sizeof(element));
    return bits;
  });
}

Problem problem_from(const Options& options) {
  const DType dtype = options.parsed("dtype", parse_dtype);
  const std::uint64_t seed = options.count("seed");
  return options.parsed("fill", [&](const std::string& fill) -> Problem {
    if (fill == "uniform") return {dtype, Fill::uniform, seed};
    if (fill == "bits") return {dtype, Fill::bits, seed};
    if (fill != "normal") return {dtype, Fill::constant, seed, constant_bits(fill, dtype)};
    if (!is_float(dtype)) throw InputError("normal needs a float --dtype");
    return {dtype, Fill::normal, seed};
  });
}

class Generate final : public engine::WorkloadOf<Problem> {
 public:
  explicit Generate(const engine::Context& context)
      : WorkloadOf(problem_from(context.options)),
        shape_(context.options.parsed("shape", parse_shape)) {
    if (shape_.elements() == 0)
      throw InputError("--shape " + to_string(shape_) + " holds no values");
    tasks_ = context.tasks_of(shape_.elements(), size_of(problem_.dtype));
    tasks_.part_size = round_up(tasks_.part_size, Group<std::uint8_t>::size);
  }

  [[nodiscard]] engine::Plan plan() const override {
    return {.tasks = tasks_.parts(),
            .operations = static_cast<double>(shape_.elements()),
            .yield = engine::Yield::slice,
            .outputs = {{problem_.dtype, shape_}},
            .tolerance = problem_.fill == Fill::normal ? engine::tolerance_of(problem_.dtype) : 0};
  }

  [[nodiscard]] engine::Task task(size_t number) const override {
    return {{engine::Step{}}, engine::Slice::of_elements(tasks_[number])};
  }

  void reference(const engine::Results& /*results*/,
                 engine::Comparison& comparison) const override {
    visit(problem_.dtype, [&]<class Stored>(Stored) {
      constexpr size_t size = Group<Stored>::size;
      for (size_t i = 0; i < shape_.elements(); ++i) {
        const auto group = make_group<Stored>(problem_, i / size);
        comparison.expect_element(i, value_of(group.elements[i % size]), 1);
      }
    });
  }

 private:
  Shape shape_;
  Split tasks_;
};

}  // namespace
}  // namespace gpubatch::generate

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program<generate::Generate>(
      {.name = "generate",
       .purpose = "An array of any size, random or constant. The same seed gives the same array.",
       .options = {{"output", "FILE", "the .npy, .csv or .bin file to write", "", true},
                   {"shape", "RxC", "the axes of the array", "", true},
                   {"dtype", "TYPE",
                    "bool, int8 to int64, uint8 to uint64, float16, float32 or float64", "", true},
                   {"seed", "N", "picks the random numbers", "0"},
                   {"fill", "KIND", "uniform, normal, bits, or a number", "uniform"}}},
      argc, argv);
}
