#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "core/units.hpp"
#include "engine/model/runner.hpp"
#include "neighbours/reference.hpp"
#include "workloads/kmeans/start.hpp"
#include "workloads/kmeans/update.hpp"

namespace gpubatch::kmeans {
namespace {

size_t k_from(const Options& options, const io::Source& input) {
  const size_t k = options.count("k", 1, size_t{1} << 30);
  // Given centres may label any number of rows.
  if (k > input.shape().rows() && !(options.has("init") && options.count("iterations") == 0)) {
    throw InputError(fmt::format("-k is {}, but {} has only {}", k, input.name(),
                                 counted(input.shape().rows(), "row")),
                     {.option = "k"});
  }
  return k;
}

double tolerance_from(const Options& options) {
  const double tolerance = options.parsed("tolerance", parse_real);
  if (tolerance < 0) throw InputError("--tolerance is negative", {.option = "tolerance"});
  return tolerance;
}

engine::OutputSpec centres_spec(const io::Source& input, size_t k) {
  io::Labels labels = io::grid_labels({{k, "cluster"}}, input.column_axes());
  labels.name = "centres";
  labels.attributes = input.labels().attributes;
  if (!input.names().empty()) labels = {input.names()};
  return {DType::float64, Shape({k, input.shape().columns()}), "output", labels};
}

engine::OutputSpec labels_spec(const io::Source& input) {
  io::Labels labels = io::grid_labels(input.row_axes());
  labels.name = "cluster";
  return {DType::int64, Shape({input.shape().rows()}), "save-labels", labels};
}

/// The inertia and empty clusters of the final centres, by a plain search.
void reference(const Passes& passes, std::span<const double> centres, const Report& report,
               Comparison& comparison) {
  const size_t columns = passes.space.columns;
  long double inertia = 0;
  std::vector<bool> is_empty(passes.k, true);
  for (size_t row = 0; row < passes.input.shape().rows(); ++row) {
    const std::vector<double> values = neighbours::read_rows(passes.input, {row, 1});
    std::pair nearest{HUGE_VAL, size_t{0}};
    for (size_t i = 0; i < passes.k; ++i)
      nearest = std::min(nearest,
                         {plain_distance(passes.space.metric, values, &centres[i * columns]), i});
    inertia += nearest.first * (passes.space.metric == Metric::l2 ? nearest.first : 1);
    is_empty[nearest.second] = false;
  }
  const bool is_cosine = passes.space.metric == Metric::cosine;
  comparison.expect_value("the inertia", report.inertia, inertia,
                          is_cosine ? passes.input.shape().rows() : 0);
  comparison.expect_equal("the empty clusters", report.empty_clusters,
                          std::count(is_empty.begin(), is_empty.end(), true));
}

bool has_equal_centres(std::span<const double> centres, size_t columns) {
  std::set<std::vector<double>> distinct;
  for (size_t first = 0; first < centres.size(); first += columns) {
    const std::span centre = centres.subspan(first, columns);
    if (!distinct.emplace(centre.begin(), centre.end()).second) return true;
  }
  return false;
}

void kmeans(engine::Runner& runner) {
  const Options& options = runner.job.options();
  const io::Source& input = runner.job.inputs.front();
  static_cast<void>(options.choice("metric", {"l2", "cosine"}));
  const size_t most = options.count("iterations");
  const double tolerance = tolerance_from(options);
  Passes passes(runner, neighbours::space_of(runner, input), k_from(options, input));
  const io::OutputArray* output = runner.reserve(centres_spec(input, passes.k));
  std::vector<double> centres = options.has("init")
                                    ? given_centres(passes, runner.job.inputs.back())
                                    : seeded_centres(passes, options.count("seed"));

  ThreadPool threads(runner.job.placement.threads);
  Report report;
  // Scaling to unit length moves a centre by its rounding.
  const double least_shift = passes.space.metric == Metric::cosine ? 0x1p-80 : 0;
  const auto has_converged = [&] {
    return report.has_same_labels ||
           report.shift <= std::max(tolerance * report.variance, least_shift);
  };
  // Release 0.2.0 left an empty cluster where it was. Of two equal centres, one begins so.
  bool is_outdated = runner.resumes_earlier_revision();
  const bool began_empty = is_outdated && has_equal_centres(centres, passes.space.columns);
  const auto check_saved_report = [&](size_t finished) {
    if (!std::exchange(is_outdated, false) || finished == 0) return;
    if (began_empty || has_clusters_to_move(report, passes))
      runner.redo_saved_work("an empty cluster was not moved");
  };
  const size_t iterations =
      engine::iterate(runner, std::tie(centres, report), most, [&](size_t number) {
        check_saved_report(number);
        std::string title = fmt::format("iteration {}", number + 1);
        if (number > 0) title += fmt::format(", inertia {:.7g}", report.inertia);
        report = iterate_once(passes, centres, report, std::move(title), threads);
        return !has_converged();
      });
  check_saved_report(iterations);
  const bool converged = has_converged();
  if (report.shift != 0 || options.has("save-labels")) {
    std::vector<engine::OutputSpec> labels;
    if (options.has("save-labels")) labels.push_back(labels_spec(input));
    const Sums<const double> sums = passes.sum(centres, "labels", labels);
    if (runner.job.is_root()) report = report_of(sums, passes.space.metric);
  }
  if (!runner.job.is_root()) return;

  engine::write_all<double>(output, centres);
  runner.answer.result = {
      {"rows", input.shape().rows()}, {"columns", passes.space.columns},
      {"iterations", iterations},     {"converged", converged},
      {"inertia", report.inertia},    {"empty_clusters", report.empty_clusters}};
  if (!converged && most > 0)
    runner.warn(fmt::format("the centres still moved after {}; raise --iterations",
                            counted(most, "iteration")));
  if (report.empty_clusters > 0 && most > 0) {
    runner.warn(
        fmt::format("{} of the {} clusters have no rows; {}", report.empty_clusters, passes.k,
                    has_clusters_to_move(report, passes) ? "another iteration would move them"
                                                         : "there are no more distinct rows"));
  }
  runner.reference([&](Comparison& comparison) { reference(passes, centres, report, comparison); });
}

}  // namespace
}  // namespace gpubatch::kmeans

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "kmeans",
       .purpose = "Clusters rows by Lloyd's algorithm, with exact labels and repeatable bits.",
       .version = 1,
       .inputs = {{"in", "the rows; several files are joined by rows"},
                  {"init", "the first centres", true}},
       .options = {engine::output_option("the centres"),
                   {.name = "k", .placeholder = "K", .help = "how many clusters", .required = true},
                   {"metric", "NAME", "l2 or cosine", "l2"},
                   engine::input_option("init", "FILE", "start from these K centres"),
                   {"seed", "N", "picks the start, without --init", "0"},
                   {"iterations", "N", "update the centres at most so often; 0 only labels", "300"},
                   {"tolerance", "X",
                    "stop when the centres move by less, relative to the variance", "1e-4"},
                   engine::output_option("each row's cluster", "save-labels"),
                   neighbours::filter_option()},
       .results = {{"rows", "of the input"},
                   {"columns", "in a row"},
                   {"iterations", "how many updates were made"},
                   {"converged", "whether the last was within --tolerance"},
                   {"inertia", "the sum of squared distances, or under cosine of distances"},
                   {"empty_clusters", "how many have no rows"}},
       .meeting = engine::Workload::Meeting::by_columns,
       .settle_options =
           [](Options& options, engine::Workload&) {
             engine::pick_columns_of_first_only(options, "init");
           },
       .function = kmeans::kmeans},
      argc, argv);
}
