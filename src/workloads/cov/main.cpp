#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "engine/workload.hpp"
#include "workloads/cov/pca.hpp"
#include "workloads/cov/reference.hpp"

namespace gpubatch::cov {
namespace {

/// A merge costs as much as 300 rows, so a task wants thousands.
Split tasks_for(const engine::Context& context) {
  const io::InputArray& input = context.inputs[0];
  const size_t rows = input.shape().rows();
  const size_t columns = input.shape().columns();
  if (context.chunk_bytes) return context.tasks_of(rows, columns * size_of(input.dtype()));
  return {{0, rows}, std::min(rows, std::max<size_t>(8192, 8 * mib / columns))};
}

class Cov final : public engine::WorkloadOf<Problem> {
 public:
  explicit Cov(const engine::Context& context)
      : context_(context), input_(context.inputs[0]), tasks_(tasks_for(context)) {
    const Options& options = context.options;
    problem_ = {.dtype = input_.dtype(),
                .columns = input_.shape().columns(),
                .ddof = options.count("ddof"),
                .single_precision = options.choice("precision", {"double", "single"}) == "single",
                .omit_non_finite = options.choice("nan", {"error", "omit"}) == "omit",
                .correlation = options.has("correlation")};
    constexpr size_t most_columns = size_t{1} << 28;
    if (problem_.columns > most_columns) {
      throw InputError(fmt::format("the matrix of {} needs {:.0f} bytes", input_.description(),
                                   8 * std::pow(static_cast<double>(problem_.columns), 2)));
    }
    options.require_companion("save-components", "pca");
    if (options.has("pca")) components_ = options.count("pca", 1, problem_.columns);
    problem_.step_rows = steps_of(0)[0].count;
    require_enough_rows(input_.shape().rows(), "row");
  }

  [[nodiscard]] engine::Plan plan() const override {
    const size_t columns = problem_.columns;
    std::vector<std::string> component_names(components_);
    for (size_t i = 0; i < components_; ++i) component_names[i] = fmt::format("pc{}", i + 1);
    return {
        .tasks = tasks_.parts(),
        .operations =
            static_cast<double>(input_.shape().elements()) * static_cast<double>(columns + 1),
        .outputs = {{DType::float64, Shape({columns, columns}), "output", labels(input_.names())},
                    {DType::float64, Shape({columns}), "save-mean", labels({"mean"})},
                    {DType::float64, Shape({columns, components_}), "save-components",
                     labels(component_names)}},
        .partial_bytes = Partial<double>::bytes(columns),
        .merges_on_gpu = true,
        .finish_bytes = columns * (band_rows + 2) * sizeof(double) +
                        (components_ > 0 ? pca_bytes(columns, components_) : 0),
        .tolerance = problem_.single_precision ? 1e-4 : 1e-12,
        // With a few tiles each, threads end a step together.
        .lane_threads = ceil_div(triangle_size(ceil_div(columns, tile_edge)), 7)};
  }

  [[nodiscard]] engine::Task task(size_t number) const override {
    return engine::task_from(steps_of(number), [&](Range rows) {
      return engine::Step{engine::Slice::of_rows(rows, problem_.columns)};
    });
  }

  void merge(std::byte* left_bytes, const std::byte* right_bytes,
             ThreadPool& threads) const override {
    const size_t columns = problem_.columns;
    const Partial<double> left(reinterpret_cast<double*>(left_bytes), columns);
    const Partial<const double> right(reinterpret_cast<const double*>(right_bytes), columns);
    std::vector<ColumnMerge> merges(columns);
    for (size_t i = 0; i < columns; ++i) merges[i] = plan_merge(left, right, i);
    const Split blocks{{0, columns}, 64};
    threads.for_each(blocks.parts(), [&](size_t block, size_t) {
      for (size_t i = blocks[block].first; i < blocks[block].end(); ++i) {
        const ColumnMerge row = merges[i];
        for (size_t j = 0; j <= i; ++j) {
          left.products(i, j) =
              merge_products(left.products(i, j), right.products(i, j), row, merges[j]);
        }
        merge_column(left, i, row);
      }
    });
  }

  [[nodiscard]] std::string explain_fault(size_t index) const override {
    return input_.locate(index) + " is NaN or infinity; --nan omit drops such rows";
  }

  [[nodiscard]] Json finish(const engine::Results& results) const override {
    const size_t columns = problem_.columns;
    const auto* partial = results.partial_as<double>();
    const auto rows = static_cast<size_t>(Partial(partial, columns).rows());
    require_enough_rows(rows, "finite row");

    const Matrix matrix(problem_, partial);
    std::vector<double> mean(columns);
    long double trace = 0;
    for (size_t i = 0; i < columns; ++i) {
      if (!std::isfinite(matrix.covariance(i, i))) {
        throw InputError(fmt::format("the variance of column {} overflows {}", i,
                                     problem_.single_precision ? "--precision single" : "float64"));
      }
      mean[i] = matrix.mean(i);
      trace += matrix(i, i);
    }
    if (const auto* output = results.outputs.find()) write(matrix, *output, results.threads);
    results.write<double>(mean, "save-mean");

    Json result{
        {"rows", rows}, {"columns", columns}, {"trace", json_number(static_cast<double>(trace))}};
    if (!input_.names().empty()) result["names"] = input_.names();
    if (problem_.omit_non_finite) result["omitted_rows"] = input_.shape().rows() - rows;
    if (components_ > 0) add_components(matrix, static_cast<double>(trace), results, result);
    return result;
  }

  void reference(const engine::Results& results, engine::Comparison& comparison) const override {
    cov::reference(problem_, input_, Matrix(problem_, results.partial_as<double>()), comparison);
  }

 private:
  static constexpr size_t band_rows = 256;

  /// For a table with a row for each column of the input. Without names it stays bare numbers.
  [[nodiscard]] io::Labels labels(const std::vector<std::string>& headings) const {
    return input_.names().empty() ? io::Labels{} : io::Labels{headings, "column", input_.names()};
  }

  [[nodiscard]] Split steps_of(size_t task) const {
    constexpr size_t rows_for_full_speed_blas = 512;
    return context_.steps_of(tasks_[task], problem_.columns * sizeof(double),
                             rows_for_full_speed_blas);
  }

  void require_enough_rows(size_t rows, std::string_view noun) const {
    if (rows > problem_.ddof) return;
    throw InputError(fmt::format("{} has {}, but --ddof {} needs more", input_.name(),
                                 counted(rows, noun), problem_.ddof));
  }

  void add_components(const Matrix& matrix, double trace, const engine::Results& results,
                      Json& result) const {
    const auto* output = results.outputs.find("save-components");
    const Components pca =
        principal_components(matrix, problem_.columns, output != nullptr ? components_ : 0);
    if (output != nullptr) output->write<double>(0, pca.vectors);

    Json ratios = Json::array();
    double explained = 0;
    for (const double eigenvalue : pca.eigenvalues) {
      if (ratios.size() < components_) explained += eigenvalue / trace;
      ratios.push_back(json_number(eigenvalue / trace));
    }
    result.update({{"components", components_},
                   {"explained_variance", json_number(explained)},
                   {"eigenvalues", pca.eigenvalues},
                   {"explained_variance_ratio", ratios}});
  }

  void write(const Matrix& matrix, const io::OutputArray& output, ThreadPool& threads) const {
    const size_t columns = problem_.columns;
    const Split bands{{0, columns}, band_rows};
    const Split blocks{{0, columns}, 64};
    std::vector<double> values;
    for (size_t number = 0; number < bands.parts(); ++number) {
      const Range band = bands[number];
      values.resize(band.count * columns);
      threads.for_each(blocks.parts(), [&](size_t block, size_t) {
        const Range across = blocks[block];
        for (size_t i = 0; i < band.count; ++i) {
          for (size_t j = across.first; j < across.end(); ++j) {
            values[i * columns + j] = matrix(band.first + i, j);
          }
        }
      });
      output.write<double>(band.first * columns, values);
    }
  }

  const engine::Context& context_;
  const io::InputArray& input_;
  Split tasks_;
  size_t components_ = 0;
};

}  // namespace
}  // namespace gpubatch::cov

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program<cov::Cov>(
      {.name = "cov",
       .purpose = "The covariance or correlation matrix of the columns.",
       .inputs = {"IN..."},
       .options = {engine::output_option("the matrix"),
                   {"ddof", "N", "divide by rows - N", "1"},
                   {"correlation", "", "give the correlation matrix instead"},
                   {"save-mean", "FILE", "write the column means"},
                   {"pca", "K", "also find all eigenvalues, and the first K principal components"},
                   {"save-components", "FILE", "write those components, as columns"},
                   {"nan", "error|omit", "what to do with a row that holds NaN or infinity",
                    "error"},
                   {"precision", "double|single", "single is for cards that are slow at float64",
                    "double"}},
       .uses_blas = true},
      argc, argv);
}
