#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "io/format.hpp"
#include "search/results.hpp"
#include "workloads/hamming/reference.hpp"

namespace gpubatch::hamming {
namespace {

constexpr size_t longest_code_bytes = 4096;

Mode mode_from(const Options& options) {
  std::string given;
  for (const char* name : {"queries", "all", "k", "pairs", "groups", "radius"}) {
    if (options.has(name)) given += std::string(given.empty() ? "" : " ") + name;
  }
  if (given == "queries k") return Mode::nearest;
  if (given == "queries radius" || given == "queries all") return Mode::radius;
  if (given == "pairs radius") return Mode::pairs;
  if (given == "groups radius") return Mode::groups;
  throw InputError(
      "give --queries with one of --all, -k and --radius; or give --radius with one of --pairs and "
      "--groups");
}

size_t code_bytes_of(const io::InputArray& codes) {
  const size_t bytes = codes.shape().columns() * size_of(codes.dtype());
  if (is_float(codes.dtype()))
    throw InputError(codes.description() + " holds floats, not binary codes");
  if (bytes > longest_code_bytes) {
    throw InputError(fmt::format("{} has codes of {} bits; the limit is {}", codes.description(),
                                 8 * bytes, 8 * longest_code_bytes));
  }
  if (codes.shape().rows() >= io::MatchRules::packed_query_limit)
    throw InputError(codes.description() + " has 2^48 codes or more");
  return bytes;
}

Problem problem_from(const Options& options, const io::InputArray& database,
                     const io::InputArray& queries) {
  Problem problem;
  problem.mode = mode_from(options);
  problem.gives_all = options.has("all");
  problem.code_bytes = problem.query_bytes = code_bytes_of(database);
  problem.popcount_only = options.has("popcount");
  require_fit(
      code_bytes_of(queries) == problem.code_bytes, database, queries,
      fmt::format("their codes have {} and {} bits", problem.bits(), 8 * code_bytes_of(queries)));
  if (options.has("k")) problem.k = std::min(options.count("k", 1), database.shape().rows());
  if (options.has("radius"))
    problem.radius = static_cast<double>(std::min(options.count("radius"), 8 * problem.code_bytes));
  return problem;
}

void check_signed_codes(engine::Runner& runner) {
  const io::InputArray& database = runner.job.inputs.front();
  const io::InputArray& queries = runner.job.inputs.back();
  const bool are_signed = database.dtype() == DType::int8;
  require_fit(
      are_signed == (queries.dtype() == DType::int8), database, queries,
      "codes in int8 are often shifted by 128, so they match only others in int8; eval "
      "'int64(x) + 128' or 'int64(x) & 255', with --output-dtype uint8, makes bytes of them");
  if (!are_signed) return;
  runner.warn(
      database.name() +
      " holds int8, whose bits are compared as they are; quantised vectors are not binary codes");
}

/// Hex text and rows of several numbers can have their bytes in either order.
void require_hex_order(const engine::Job& job) {
  const io::InputArray* hex = nullptr;
  const io::InputArray* other = nullptr;
  for (const io::InputArray& input : job.inputs) {
    const io::Manifest& manifest = input.manifest();
    if (manifest.has_hex) hex = &input;
    for (size_t i = 0; i < (manifest.has_hex ? manifest.shards.size() : 1); ++i) {
      if (manifest.file(i).format != io::hex_format.name && input.shape().columns() > 1)
        other = &input;
    }
  }
  if (hex == nullptr || other == nullptr || job.options().has("hex-order")) return;
  throw InputError(fmt::format(
      "the hex text of {} can meet the rows of {} in two orders; give --hex-order bytes if it is "
      "as bytes.hex() and numpy.packbits have them, or --hex-order number if a row has the lowest "
      "byte first",
      hex->name(), other->name()));
}

/// Sets the sizes that tasks usually have.
void choose_tiles(Problem& problem, size_t queries, size_t codes, size_t chunk_codes,
                  bool are_short) {
  constexpr size_t tasks_to_share = 64;
  // Enough that the arithmetic on a code takes longer than its trip over PCIe.
  size_t most_tile_queries = 8192;
  // The CPU keeps a byte for each bit of a query.
  if (are_short)
    most_tile_queries = std::clamp(32 * kib / problem.words(), size_t{256}, most_tile_queries);
  const size_t most_task_pairs = are_short ? 256 * mib / problem.words() : 256 * gib;
  constexpr size_t most_output_pairs = 8 * mib;
  if (problem.is_triangular()) {
    const auto most = static_cast<size_t>(std::sqrt(most_task_pairs));
    problem.tile_queries = problem.task_rows =
        search::triangle_side(codes, std::min(chunk_codes, most));
  } else if (problem.gives_all) {
    problem.task_rows = std::min({codes, chunk_codes, most_output_pairs / 16});
    problem.tile_queries = std::min(chunk_codes, most_output_pairs / problem.task_rows);
  } else {
    problem.tile_queries =
        std::min({search::most_queries_for(problem.k), most_tile_queries, chunk_codes, queries});
    // Each rank learns its own limits for a tile, so with many tiles, few and long tasks are best.
    const size_t tiles = ceil_div(queries, problem.tile_queries);
    const size_t share = std::max(ceil_div(codes, ceil_div(tasks_to_share, tiles)), kib);
    problem.task_rows = std::min({share, chunk_codes * std::min<size_t>(tiles, 1024),
                                  most_task_pairs / problem.tile_queries});
  }
}

engine::ListOutput list_of(size_t matches) {
  return {{.dtype = DType::int64,
           .shape = Shape({matches, 3}),
           .labels = {{"query", "index", "distance"}}},
          [](const io::Match& match) {
            return std::array{match.query, match.index, static_cast<std::uint64_t>(match.distance)};
          }};
}

void hamming(engine::Runner& runner) {
  const io::InputArray& database = runner.job.inputs.front();
  const io::InputArray& queries = runner.job.inputs.back();
  const size_t code_count = database.shape().rows();
  const size_t query_count = queries.shape().rows();
  Problem problem = problem_from(runner.job.options(), database, queries);

  // Within a step, codes are numbered in 32 bits.
  const size_t padded_bytes = 8 * problem.words();
  const size_t chunk_codes =
      std::min(runner.usual_task_items(std::max(query_count, code_count), padded_bytes), gib);
  choose_tiles(problem, query_count, code_count, chunk_codes, runner.wants_short_tasks());
  const search::Grid grid(runner, problem);
  const Range chunk{0, std::min(problem.task_rows, chunk_codes)};
  problem.step_rows =
      problem.gives_all ? problem.task_rows : runner.steps_of(chunk, padded_bytes, 128)[0].count;
  problem.hit_capacity =
      std::min(problem.tile_queries * problem.step_rows, std::max(problem.step_rows / 4, 16 * kib));

  search::Results results(runner, problem, grid, true);
  require_hex_order(runner.job);
  check_signed_codes(runner);
  const io::OutputArray* output = nullptr;
  engine::Pass pass = grid.pass(problem.step_rows);
  pass.kernel = engine::kernels_for(problem);
  pass.cost.weight = static_cast<double>(problem.words()) / 4;
  if (problem.gives_all) {
    pass.arrays = {{DType::uint16, Shape({query_count, code_count})}};
    runner.run(pass);
  } else {
    output = runner.reserve(problem.mode == Mode::groups
                                ? engine::OutputSpec{DType::int64, Shape({code_count})}
                                : list_of(query_count * problem.k).spec);
    results.gather(pass);
    if (problem.mode != Mode::groups) results.write({list_of(results.matches())});
  }
  if (!runner.job.is_root()) return;

  Json& result = runner.answer.result;
  result["codes"] = code_count;
  if (problem.mode != Mode::groups) result["queries"] = query_count;
  result["bits"] = problem.bits();
  if (problem.mode == Mode::groups) {
    results.write_groups(output);
  } else if (!problem.gives_all) {
    result["matches"] = results.matches();
  }
  runner.answer.tolerance = tolerance_of(DType::int64);
  runner.reference(
      [&](Comparison& comparison) { reference(problem, database, queries, comparison); });
}

}  // namespace
}  // namespace gpubatch::hamming

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "hamming",
       .purpose =
           "Exact neighbours and duplicates among binary codes: rows of an array, or lines of hex.",
       .version = 1,
       .inputs = {{"db", "the codes; several files are joined by rows"},
                  {"queries", "the codes to search for", true}},
       .options = {engine::output_option("the result"),
                   engine::input_option("queries", "FILE", "the codes to search for"),
                   {"all", "", "give every distance from a query to a code"},
                   {"k", "K", "find the K nearest codes to each query"},
                   {"radius", "R", "find the codes that differ in at most R bits"},
                   search::pairs_option(),
                   search::groups_option(),
                   search::max_matches_option(),
                   {"popcount", "", "use plain popcount, not tensor cores or vector instructions"}},
       .results = {{"codes", "in the database"},
                   {"queries", "how many"},
                   {"bits", "in a code"},
                   {"matches", "with -k or --radius: the rows of the output"},
                   {"groups", "with --groups: how many"},
                   {"largest_group", "with --groups: the codes in the largest"}},
       .meeting = engine::Workload::Meeting::by_columns,
       .reads_once = true,
       .reads_hex = true,
       .function = hamming::hamming},
      argc, argv);
}
