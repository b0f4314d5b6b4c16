#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "core/units.hpp"
#include "engine/model/runner.hpp"
#include "search/results.hpp"
#include "workloads/knn/reference.hpp"

namespace gpubatch::knn {
namespace {

using neighbours::Metric, neighbours::Problem, search::Mode;

Mode mode_from(const Options& options) {
  std::string given;
  for (const char* name : {"queries", "k", "pairs", "groups", "radius"}) {
    if (options.has(name)) given += std::string(given.empty() ? "" : " ") + name;
  }
  if (given == "queries k" || given == "k") return Mode::nearest;
  if (given == "queries radius") return Mode::radius;
  if (given == "pairs radius") return Mode::pairs;
  if (given == "groups radius") return Mode::groups;
  throw InputError(
      "give -k, with or without --queries; or give --radius with one of --queries, --pairs and "
      "--groups");
}

size_t k_from(engine::Runner& runner, bool skips_self) {
  const io::InputArray& database = runner.job.inputs.front();
  const size_t asked = runner.job.options().count("k", 1);
  const size_t most = database.shape().rows() - (skips_self ? 1 : 0);
  if (most == 0)
    throw InputError(database.description() +
                     " has one row, so it has no neighbours; is it a matrix?");
  if (asked > most) {
    runner.warn(
        fmt::format("-k is {}, but {} has only {} neighbours to give, so the result has that many",
                    asked, database.name(), most));
  }
  return std::min(asked, most);
}

double radius_from(const Options& options, Metric metric) {
  const double radius = options.parsed("radius", parse_real);
  if (radius < 0 && metric != Metric::dot)
    throw InputError("--radius: a distance is never negative", {.option = "radius"});
  return as_reported(metric, radius);
}

Problem problem_from(engine::Runner& runner) {
  const Options& options = runner.job.options();
  const io::InputArray& database = runner.job.inputs.front();
  const io::InputArray& queries = runner.job.inputs.back();
  Problem problem;
  problem.mode = mode_from(options);
  if (problem.mode == Mode::groups && options.has("save-distances"))
    throw InputError("--groups has no distances to save; --pairs has",
                     {.option = "save-distances"});
  require_fit(queries.shape().columns() == database.shape().columns(), database, queries,
              "their rows differ in length");
  problem.space = neighbours::space_of(runner, database);
  problem.zero_is_nearest = problem.space.metric != Metric::dot;
  problem.query_bytes = problem.space.columns * size_of(queries.dtype());
  if (options.has("queries")) problem.query_fault_offset = database.shape().elements();
  if (problem.mode == Mode::nearest) {
    problem.skips_self = !options.has("queries");
    problem.k = k_from(runner, problem.skips_self);
  } else {
    problem.radius = radius_from(options, problem.space.metric);
  }
  return problem;
}

/// Sets the sizes that tasks usually have: a chunk of rows, against as many queries as make their
/// arithmetic outlast their reading.
void choose_tiles(Problem& problem, const engine::Runner& runner) {
  constexpr size_t most_tile_queries = 16 * kib;
  const auto chunk_of = [&](const io::InputArray& input) {
    const size_t most = std::min(input.shape().rows(), mib);
    return runner.usual_task_items(most, neighbours::task_bytes_of_row(input));
  };
  const io::InputArray& queries = runner.job.inputs.back();
  problem.task_rows = chunk_of(runner.job.inputs.front());
  problem.tile_queries =
      std::min({chunk_of(queries), most_tile_queries, search::most_queries_for(problem.k)});
  if (runner.wants_short_tasks()) {
    constexpr size_t most_products = 16 * gib;
    const size_t pairs = most_products / std::max<size_t>(problem.space.columns, 64);
    const auto side = static_cast<size_t>(std::sqrt(static_cast<double>(pairs))) + 1;
    problem.tile_queries = std::min(problem.tile_queries, side);
    problem.task_rows = std::min(problem.task_rows, ceil_div(pairs + 1, problem.tile_queries));
  }
  if (problem.is_triangular()) {
    problem.tile_queries = problem.task_rows =
        search::triangle_side(queries.shape().rows(), problem.tile_queries);
  }
}

engine::Pass pass_of(const Problem& problem, const search::Grid& grid, const engine::Job& job) {
  const bool on_gpu = job.backend == engine::Backend::gpu;
  const bool filters = problem.space.filter != neighbours::Filter::none;
  engine::Pass pass = grid.pass(problem.step_rows);
  pass.kernel = neighbours::kernels_on(job.backend, problem);
  pass.keeps_inputs = problem.tile_queries < job.inputs.back().shape().rows();
  pass.cost.weight = static_cast<double>(problem.space.columns) / (on_gpu ? 20 : 1) /
                     (filters ? (on_gpu ? 10 : 4) : 1);
  pass.cost.lane_threads = std::clamp<size_t>(problem.tile_queries / 256, 1, 32);
  pass.explain_fault = [&job](size_t fault) {
    const size_t first_query = fault_at(job.inputs.front().shape().elements(), neighbours::Flaw{});
    return fault < first_query ? neighbours::explain_fault(job.inputs.front(), fault)
                               : neighbours::explain_fault(job.inputs.back(), fault - first_query);
  };
  return pass;
}

/// The matches and their distances. `count` is of the matches, where the mode does not fix it.
std::vector<engine::ListOutput> outputs_of(const Problem& problem, size_t queries, size_t count) {
  const auto distance = [metric = problem.space.metric](const io::Match& match) {
    return as_reported(metric, match.distance);
  };
  if (problem.mode == Mode::nearest) {
    const Shape shape({queries, problem.k});
    return {{{DType::int64, shape}, [](const io::Match& match) { return match.index; }},
            {{DType::float64, shape, "save-distances"}, distance}};
  }
  return {{{.dtype = DType::int64, .shape = Shape({count, 2}), .labels = {{"query", "index"}}},
           [](const io::Match& match) {
             return std::array{match.query, match.index};
           }},
          {{DType::float64, Shape({count}), "save-distances", {{"distance"}}}, distance}};
}

/// Ground truth in .ibin has the distances after the indices.
void write_truth(const search::Results& results, Metric metric, const io::OutputArray& output) {
  results.for_each_nearest([&](size_t first, std::span<const io::Match> block) {
    std::vector<double> distances;
    for (const io::Match& match : block) distances.push_back(as_reported(metric, match.distance));
    output.write_distances(first, distances);
  });
}

void knn(engine::Runner& runner) {
  const io::InputArray& database = runner.job.inputs.front();
  const io::InputArray& queries = runner.job.inputs.back();
  Problem problem = problem_from(runner);
  choose_tiles(problem, runner);
  const search::Grid grid(runner, problem);
  problem.step_rows =
      runner.steps_of({0, problem.task_rows}, neighbours::task_bytes_of_row(database), 2 * kib)[0]
          .count;
  problem.hit_capacity = std::min(
      problem.tile_queries * problem.step_rows,
      std::clamp<size_t>(5 * problem.k, 16, 64) * (problem.tile_queries + problem.step_rows));

  search::Results results(runner, problem, grid, false);
  const size_t query_count = queries.shape().rows();
  const io::OutputArray* labels = nullptr;
  const io::OutputArray* distances = nullptr;
  if (problem.mode == Mode::groups) {
    labels = runner.reserve({DType::int64, Shape({query_count})});
  } else {
    for (const auto& output : outputs_of(problem, query_count, 0)) runner.reserve(output.spec);
  }
  results.gather(pass_of(problem, grid, runner.job));
  if (problem.mode != Mode::groups) {
    const auto arrays = results.write(outputs_of(problem, query_count, results.matches()));
    distances = arrays.back();
    if (problem.mode == Mode::nearest && arrays[0] != nullptr && arrays[0]->takes_distances())
      write_truth(results, problem.space.metric, *arrays[0]);
  }
  if (!runner.job.is_root()) return;

  Json& result = runner.answer.result;
  result["rows"] = database.shape().rows();
  if (problem.mode != Mode::groups) result["queries"] = query_count;
  result["columns"] = problem.space.columns;
  if (problem.mode == Mode::groups) {
    results.write_groups(labels);
  } else if (problem.mode != Mode::nearest) {
    result["matches"] = results.matches();
  }
  runner.answer.tolerance = tolerance_of(DType::int64);
  runner.reference([&](Comparison& comparison) {
    reference(problem, database, queries, distances, comparison);
  });
}

}  // namespace
}  // namespace gpubatch::knn

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "knn",
       .purpose =
           "Exact nearest neighbours and duplicates among rows of numbers, such as embeddings.",
       .version = 1,
       .inputs = {{"db", "the rows; several files are joined by rows"},
                  {"queries", "the rows to search for", true}},
       .options = {engine::output_option("the result"),
                   engine::input_option("queries", "FILE", "the rows to search for"),
                   {"k", "K", "find the K nearest rows to each query, or to each of DB's own rows"},
                   {"radius", "R",
                    "find the rows at most R away; under dot, with a product of at least R"},
                   search::pairs_option(),
                   search::groups_option(),
                   {"metric", "NAME", "l2, cosine or dot", "l2"},
                   engine::output_option("the distance of each match", "save-distances"),
                   search::max_matches_option(),
                   neighbours::filter_option()},
       .results = {{"rows", "in the database"},
                   {"queries", "how many"},
                   {"columns", "in a row"},
                   {"matches", "with --radius: the rows of the output"},
                   {"groups", "with --groups: how many"},
                   {"largest_group", "with --groups: the rows in the largest"}},
       .meeting = engine::Workload::Meeting::by_columns,
       .function = knn::knn},
      argc, argv);
}
