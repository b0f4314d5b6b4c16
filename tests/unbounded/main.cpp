// A radius search under `dot` whose filter allows for only a part of its rounding error.

#include <nlohmann/json.hpp>

#include "core/units.hpp"
#include "engine/model/runner.hpp"
#include "neighbours/problem.hpp"
#include "search/results.hpp"

namespace gpubatch {
namespace {

void count_matches(engine::Runner& runner) {
  const io::InputArray& database = runner.job.inputs.front();
  neighbours::Problem problem;
  problem.mode = search::Mode::radius;
  problem.zero_is_nearest = false;
  problem.space = neighbours::space_of(runner, database);
  problem.space.error_scale = runner.job.options().parsed("error-scale", parse_real);
  problem.tile_queries = 1;
  problem.task_rows = problem.step_rows = problem.hit_capacity = database.shape().rows();
  const search::Grid grid(runner, problem);
  search::Results results(runner, problem, grid, false);
  engine::Pass pass = grid.pass(problem.step_rows);
  pass.kernel = neighbours::kernels_on(runner.job.backend, problem);
  results.gather(pass);
  runner.answer.result["matches"] = results.matches();
}

}  // namespace
}  // namespace gpubatch

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "unbounded",
       .purpose = "Counts the rows whose product with a query is not negative.",
       .version = 1,
       .inputs = {{"db", "the rows"}, {"queries", "one row"}},
       .options = {{"metric", "NAME", "dot", "dot"},
                   {"error-scale", "X", "how much of the bound to use"},
                   search::max_matches_option(),
                   neighbours::filter_option()},
       .results = {{"matches", "how many"}},
       .function = count_matches},
      argc, argv);
}
