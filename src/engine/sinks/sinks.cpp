#include "engine/sinks/sinks.hpp"

namespace gpubatch::engine {

Sinks::Sinks(const Job& job, const Pass& pass, const Budget& budget, Outputs& outputs,
             Partials* partials, size_t searches_before, bool resumes)
    : sources_(pass.sources) {
  if (partials != nullptr) all_.push_back(&partials_.emplace(*partials));
  for (const OutputSpec& spec : pass.arrays)
    all_.push_back(&arrays_.emplace_back(job, spec, outputs, resumes));
  if (pass.matches)
    all_.push_back(
        &matches_.emplace(job, *pass.matches, budget.sort_bytes, searches_before, resumes));
  if (pass.nearest) all_.push_back(&nearest_.emplace(job, pass, searches_before, resumes));
}

}  // namespace gpubatch::engine
