#pragma once

#include "engine/pipeline/rounds.hpp"
#include "engine/plan/budget.hpp"

// The parts of the record. docs/record.md is their reference.
namespace gpubatch::engine {

/// A record with every key in place, the status "failed", and what is needed to repeat the run.
Json new_record(const Definition& definition, const Options& options,
                const std::vector<std::string>& arguments);

void record_plan(Json& record, const Blueprint& blueprint, const Budget& budget);
/// Lists those that have a file.
void record_outputs(Json& record, const std::vector<OutputSpec>& outputs, const Options& options);

/// Fills in `ranks`, `tasks`, the seconds of the rounds and `rates`, on rank 0. Collective.
void record_rounds(Json& record, const mpi::Communicator& ranks, const Blueprint& blueprint,
                   const Tally& tally, double kernel_seconds);

}  // namespace gpubatch::engine
