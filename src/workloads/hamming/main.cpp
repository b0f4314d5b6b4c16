#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "workloads/hamming/disjoint_sets.hpp"
#include "workloads/hamming/grid.hpp"
#include "workloads/hamming/reference.hpp"
#include "workloads/hamming/scanner.hpp"

namespace gpubatch::hamming {
namespace {

constexpr size_t longest_code_bytes = 4096;
constexpr size_t rows_per_write = 4096;

Mode mode_from(const Options& options) {
  std::string given;
  for (const char* name : {"queries", "all", "k", "pairs", "groups", "radius"}) {
    if (options.has(name)) given += std::string(given.empty() ? "" : " ") + name;
  }
  if (given == "queries all") return Mode::all;
  if (given == "queries k") return Mode::nearest;
  if (given == "queries radius") return Mode::radius;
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
  if (codes.shape().rows() >= io::Match::query_limit)
    throw InputError(codes.description() + " has 2^48 codes or more");
  return bytes;
}

Problem problem_from(const Options& options, const io::InputArray& database,
                     const io::InputArray& queries) {
  Problem problem{.mode = mode_from(options),
                  .code_bytes = code_bytes_of(database),
                  .popcount_only = options.has("popcount")};
  require_fit(
      code_bytes_of(queries) == problem.code_bytes, database, queries,
      fmt::format("their codes have {} and {} bits", problem.bits(), 8 * code_bytes_of(queries)));
  if (options.has("k")) problem.k = std::min(options.count("k", 1), database.shape().rows());
  if (options.has("radius"))
    problem.radius = static_cast<int>(std::min(options.count("radius"), 8 * problem.code_bytes));
  return problem;
}

void warn_of_doubtful_codes(engine::Runner& runner) {
  const auto& inputs = runner.job.inputs;
  const auto signed_rows = std::ranges::find(inputs, DType::int8, &io::InputArray::dtype);
  if (signed_rows != inputs.end()) {
    runner.warn(
        signed_rows->name() +
        " holds int8, whose bits are compared as they are; quantised vectors are not binary codes, "
        "and codes that were shifted by 128 match only others like them");
  }
  const bool first_is_hex = inputs.front().manifest().has_hex;
  const io::InputArray& hex = first_is_hex ? inputs.front() : inputs.back();
  const io::InputArray& other = first_is_hex ? inputs.back() : inputs.front();
  if (hex.manifest().has_hex && !other.manifest().has_hex && other.shape().columns() > 1) {
    runner.warn(
        fmt::format("the codes of {} are read from their last hex digits to their first, so the "
                    "rows of {} must be in "
                    "the reverse of the order that numpy.packbits and bytes.hex have",
                    hex.name(), other.name()));
  }
}

/// One search: the pass over the grid, and what becomes of its matches.
class Hamming {
 public:
  explicit Hamming(engine::Runner& runner)
      : runner_(runner),
        database_(runner.job.inputs.front()),
        queries_(runner.job.inputs.back()),
        problem_(problem_from(runner.job.options(), database_, queries_)),
        code_count_(database_.shape().rows()),
        query_count_(queries_.shape().rows()),
        max_matches_(runner.job.options().count("max-matches")),
        grid_(runner, problem_, query_count_, code_count_) {
    problem_.tile_queries = grid_.queries_of(0).count;
    problem_.task_codes = grid_.codes_of(0).count;
    problem_.step_codes = grid_.steps_of(0)[0].count;
    if (problem_.k > max_matches_ / query_count_) {
      throw InputError(fmt::format(
          "{} queries with {} neighbours each are more than --max-matches {}; raise it, or "
          "use --groups to find duplicates",
          query_count_, problem_.k, max_matches_));
    }
  }

  void run() {
    warn_of_doubtful_codes(runner_);
    if (problem_.mode != Mode::all) output_ = runner_.reserve(output_of(query_count_ * problem_.k));
    const engine::Outcome outcome = runner_.run(pass());
    if (!runner_.job.is_root()) return;

    Json& result = runner_.answer.result;
    result["codes"] = code_count_;
    if (problem_.mode != Mode::groups) result["queries"] = query_count_;
    result["bits"] = problem_.bits();
    if (problem_.mode == Mode::groups) {
      result["groups"] = write_groups();
    } else if (problem_.mode != Mode::all) {
      result["matches"] = write_matches(*outcome.matches);
    }
    runner_.answer.tolerance = tolerance_of(DType::int64);
    runner_.reference([&](Comparison& comparison) {
      reference(problem_, database_, queries_, comparison.output(), comparison);
    });
  }

 private:
  [[nodiscard]] engine::Pass pass() {
    const auto codes = static_cast<double>(code_count_);
    const double pairs =
        codes * (problem_.within_database() ? (codes - 1) / 2 : static_cast<double>(query_count_));
    engine::Pass pass{.tasks = grid_.tasks(),
                      .task = [this](size_t number) { return task(number); },
                      .sources = {0, runner_.job.inputs.size() - 1},
                      .kernel = engine::kernels_for(problem_),
                      .cost = {.operations = pairs,
                               .weight = static_cast<double>(problem_.words()) / 4,
                               .lane_host_bytes = search_bytes(problem_),
                               .finish_bytes = sizeof(size_t) * (problem_.mode == Mode::groups
                                                                     ? code_count_
                                                                     : 3 * rows_per_write)}};
    if (problem_.mode == Mode::all) {
      pass.arrays = {{DType::uint16, Shape({query_count_, code_count_})}};
    } else if (problem_.mode == Mode::nearest) {
      pass.matches.emplace();
    } else if (problem_.mode == Mode::groups) {  // keeps at most one pair for each code
      pass.matches = {.keep = [this](const io::Match& pair) {
        return groups().join(pair.query(), pair.index());
      }};
    } else {
      pass.matches = {max_matches_, fmt::format("there are more than --max-matches {} matches; "
                                                "raise it, lower --radius, or use --groups",
                                                max_matches_)};
    }
    return pass;
  }

  [[nodiscard]] engine::Task task(size_t number) const {
    using engine::Slice;
    const Range queries = grid_.queries_of(number);
    return engine::task_from(
        grid_.steps_of(number),
        [&](Range codes) {
          return engine::Step{{Slice::of_rows(codes, database_.shape().columns()),
                               Slice::of_rows(queries, queries_.shape().columns())}};
        },
        {Slice::of_tile(queries, grid_.codes_of(number), code_count_)});
  }

  [[nodiscard]] engine::OutputSpec output_of(size_t matches) const {
    if (problem_.mode == Mode::groups) return {DType::int64, Shape({code_count_})};
    return {.dtype = DType::int64,
            .shape = Shape({matches, 3}),
            .labels = {{"query", "index", "distance"}}};
  }

  /// Made on first use, so only on rank 0.
  DisjointSets<size_t>& groups() { return groups_ ? *groups_ : groups_.emplace(code_count_); }

  /// Indices are below 2⁴⁸, so they have the same bytes in an int64.
  void write(size_t first, std::span<const size_t> indices) const {
    output_->write({first, indices.size()}, std::as_bytes(indices).data());
  }

  [[nodiscard]] size_t write_groups() {
    if (output_ != nullptr) write(0, groups().labels());
    return groups().sets();
  }

  [[nodiscard]] size_t write_matches(const io::MatchList& matches) {
    const bool nearest = problem_.mode == Mode::nearest;
    const size_t count = nearest ? query_count_ * problem_.k : matches.size();
    if (!nearest) output_ = runner_.reserve(output_of(count));
    if (output_ == nullptr) return count;

    std::vector<size_t> rows;
    size_t written = 0;
    const auto flush = [&] {
      write(3 * written - rows.size(), rows);
      rows.clear();
    };
    ThreadPool threads(runner_.job.seat.threads);
    matches.for_each_in_order(threads, [&](const io::Match& match) {
      if (nearest && written == (match.query() + 1) * problem_.k) return;  // that query has its k
      rows.insert(rows.end(), {match.query(), match.index(), match.distance()});
      if (++written % rows_per_write == 0) flush();
    });
    flush();
    ensure(written == count, "a neighbour is lost");
    return count;
  }

  engine::Runner& runner_;
  const io::InputArray& database_;
  const io::InputArray& queries_;
  Problem problem_;
  size_t code_count_;
  size_t query_count_;
  size_t max_matches_;
  Grid grid_;
  const io::OutputArray* output_ = nullptr;
  std::optional<DisjointSets<size_t>> groups_;
};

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
                   {"pairs", "", "with --radius, list the near pairs within DB"},
                   {"groups", "",
                    "with --radius, label each code with the lowest index that it connects to"},
                   {.name = "max-matches",
                    .placeholder = "N",
                    .help = "fail rather than list more matches",
                    .default_value = "1e8",
                    .affects_result = false},
                   {"popcount", "", "use plain popcount, not tensor cores or vector instructions"}},
       .results = {{"codes", "in the database"},
                   {"queries", "how many"},
                   {"bits", "in a code"},
                   {"matches", "with -k or --radius: the rows of the output"},
                   {"groups", "with --groups: how many"}},
       .meeting = engine::Workload::Meeting::by_columns,
       .reads_once = true,
       .reads_hex = true,
       .function = [](engine::Runner& runner) { hamming::Hamming(runner).run(); }},
      argc, argv);
}
