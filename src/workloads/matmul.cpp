#include "algorithms/matmul/matmul.hpp"

#include "workloads/product.hpp"

namespace gpubatch {
namespace {

void run(engine::Runner& runner, const engine::CommandLine& /*command*/, engine::Answer& answer) {
  const engine::Inputs& inputs = runner.job.inputs;
  const matmul::Factors factors{inputs[0], inputs[1], inputs.size() > 2 ? &inputs[2] : nullptr};
  matmul::run_command(runner, factors, matmul::multiply, answer);
}

}  // namespace
}  // namespace gpubatch

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "matmul",
       .purpose = "The product of two matrices of any size. Integers are exact.",
       .version = 1,
       .inputs = {{"a", "a matrix"},
                  {"b", "a matrix or a vector, with a row for each column of A"},
                  {"center", "a vector to subtract from each row of A", true}},
       .options = {engine::output_option("the product"),
                   engine::input_option("center", "MEAN",
                                        "subtract this vector from each row of A first")},
       .results = {{"shape", "the axes of the product"}},
       .meeting = engine::Workload::Meeting::in_a_product,
       .reads_once = true,
       .uses_blas = true,
       .run = run},
      argc, argv);
}
