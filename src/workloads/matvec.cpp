#include "algorithms/matvec/matvec.hpp"

#include "workloads/product.hpp"

namespace gpubatch {
namespace {

void run(engine::Runner& runner, const engine::CommandLine& /*command*/, engine::Answer& answer) {
  const engine::Inputs& inputs = runner.job.inputs;
  const matmul::Factors factors{.a = inputs[0], .b = inputs[1], .gives_vector = true};
  matmul::run_command(runner, factors, matvec::multiply, answer);
}

}  // namespace
}  // namespace gpubatch

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "matvec",
       .purpose = "The product of a matrix and a vector: summed in float64, or exact for integers.",
       .version = 1,
       .inputs = {{"a", "a matrix"}, {"x", "a vector, with a value for each column of A"}},
       .options = {engine::output_option("the product")},
       .results = {{"shape", "the axes of the product"}},
       .meeting = engine::Workload::Meeting::in_a_product,
       .reads_once = true,
       .run = run},
      argc, argv);
}
