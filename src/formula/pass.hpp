#pragma once

#include "engine/model/runner.hpp"
#include "formula/program.hpp"
#include "formula/schedule.hpp"

namespace gpubatch::formula {

/// The engine's pass for a program. It refers to its arguments.
engine::Pass pass_for(const Program& program, const Batch& batch, const engine::Job& job);

/// Gives the kernel of each lane. It refers to the program.
std::function<std::unique_ptr<engine::Kernel>(const engine::KernelSetup&)> kernels_of(
    const Program& program, engine::Backend backend);

/// The message for a code that a program's kernel left in Work::fault.
std::string explain_fault(const std::vector<std::string>& complaints, size_t fault, bool has_rows);

/// Runs a program that reads no input here and now, on one thread. It has a partial or an output.
void run_on_host(const Program& program, size_t rows, std::byte* partial, Word* output);

/// The rows of a step on the CPU, where it is to stay in the cache.
size_t cpu_step_rows(const Cut& cut);

}  // namespace gpubatch::formula
