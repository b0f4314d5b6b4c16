#pragma once

#include <nlohmann/json.hpp>

#include "algorithms/matmul/matmul.hpp"
#include "engine/command/workload.hpp"

namespace gpubatch::matmul {

/// What the commands matmul and matvec do with their own way to `multiply`.
template <class Multiply>
void run_command(engine::Runner& runner, const Factors& factors, const Multiply& multiply,
                 engine::Answer& answer) {
  engine::Output output("output");
  multiply(runner, factors, output);
  answer = {.result = {{"shape", factors.shape().axes()}},
            .tolerance = tolerance_of(factors.dtype())};
  runner.reference([&](Comparison& comparison) { reference(factors, comparison); });
}

}  // namespace gpubatch::matmul
