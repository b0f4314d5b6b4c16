#include <fmt/format.h>

#include "algorithms/generate/generate.hpp"
#include "core/units.hpp"
#include "engine/command/workload.hpp"
#include "engine/model/output.hpp"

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

void run(engine::Runner& runner, const engine::CommandLine& command, engine::Answer& answer) {
  const Problem problem = problem_from(command.options);
  const Shape shape = command.options.parsed("shape", parse_shape);
  const size_t elements = shape.elements();
  if (elements == 0) {
    throw InputError("--shape " + to_string(shape) + " holds no values", {.option = "shape"});
  }
  engine::Output output("output");
  generate(runner, problem, shape, output);
  answer = {.result = {{"shape", shape.axes()}},
            .tolerance = problem.fill == Fill::normal ? tolerance_of(problem.dtype) : 0};
  runner.reference([&](Comparison& comparison) { reference(problem, elements, comparison); });
}

}  // namespace
}  // namespace gpubatch::generate

int main(int argc, char** argv) {
  using namespace gpubatch;
  Option output = engine::output_option("the array");
  output.required = true;
  return engine::run_program(
      {.name = "generate",
       .purpose = "An array of any size, random or constant. The same seed gives the same array.",
       .version = 1,
       .options = {output,
                   {"shape", "RxC", "the axes of the array", "", true},
                   {"dtype", "TYPE",
                    "bool, int8 to int64, uint8 to uint64, float16 to float64, or bfloat16", "",
                    true},
                   {"seed", "N", "picks the random numbers", "0"},
                   {"fill", "KIND", "uniform, normal, bits, or a number", "uniform"}},
       .results = {{"shape", "the axes of the array"}},
       .reads_once = true,
       .run = generate::run},
      argc, argv);
}
