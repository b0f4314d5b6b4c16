#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/workload.hpp"
#include "workloads/matmul/matmul.hpp"

namespace gpubatch::matmul {
namespace {

/// The elements in a tile. It may not follow --memory, which changes no result. So it follows the
/// matrices: a small part of them, until a tile is large enough for a GPU's full speed.
size_t tile_area(size_t m, size_t k, size_t n, bool exact) {
  const size_t largest = std::max({m * k, k * n, m * n});
  size_t area = std::max(largest / 64, 16 * kib);
  if (largest >= 64 * mib) area = m * n >= 64 * mib && k >= 4096 ? 16 * mib : 4 * mib;
  return exact ? area / 8 : area;  // exact sums take eight times the memory
}

class Matmul final : public engine::WorkloadOf<Problem> {
 public:
  explicit Matmul(const engine::Context& context)
      : a_(context.inputs[0]),
        b_(context.inputs[1]),
        mean_(context.inputs.size() > 2 ? &context.inputs[2] : nullptr),
        m_(a_.shape().rows()),
        k_(a_.shape().columns()),
        n_(b_.shape().columns()) {
    problem_ = {a_.dtype(), b_.dtype(), result_type(a_.dtype(), b_.dtype()), mean_ != nullptr};
    engine::require_fit(b_.shape().rows() == k_, a_, b_, "B needs one row for each column of A");
    shape_ = b_.shape().axes().size() > 1 ? Shape({m_, n_}) : Shape({m_});
    if (mean_ != nullptr) {
      engine::require_fit(same_table(mean_->shape(), Shape({k_})), a_, *mean_,
                          fmt::format("--center needs {} values, one for each column of A", k_));
      if (!is_float(mean_->dtype()))
        throw InputError("--center needs floats, not " + mean_->description());
      problem_.output = result_type(result_type(a_.dtype(), mean_->dtype()), b_.dtype());
    }
    choose_tiles(
        context.chunk_bytes
            ? std::clamp<size_t>(*context.chunk_bytes / (size_of(a_.dtype()) + size_of(b_.dtype())),
                                 1, gib)
            : tile_area(m_, k_, n_, !is_float(problem_.output)));
  }

  [[nodiscard]] engine::Plan plan() const override {
    return {.tasks = bands_.parts() * panels_.parts(),
            .operations = 2 * static_cast<double>(m_ * k_) * static_cast<double>(n_),
            .yield = engine::Yield::slice,
            .outputs = {{problem_.output, shape_}},
            .tolerance = engine::tolerance_of(problem_.output),
            .uses_block_size =
                problem_.converts_a() || problem_.converts_b() || problem_.converts_output()};
  }

  [[nodiscard]] engine::Task task(size_t number) const override {
    using engine::Slice;
    const Range band = bands_[number / panels_.parts()];
    const Range panel = panels_[number % panels_.parts()];
    return engine::task_from(
        Split{{0, k_}, problem_.depth},
        [&](Range depth) {
          return engine::Step{Slice::of_tile(band, depth, k_), Slice::of_tile(depth, panel, n_),
                              problem_.centred ? Slice::of_elements(depth) : Slice{}};
        },
        Slice::of_tile(band, panel, n_));
  }

  [[nodiscard]] std::string explain_fault(size_t index) const override {
    return fmt::format("row {}, column {} of the product overflows int64", index / n_, index % n_);
  }

  void reference(const engine::Results& /*results*/,
                 engine::Comparison& comparison) const override {
    io::ArrayValues a(a_);
    io::ArrayValues b(b_);
    io::ArrayValues mean(mean_ != nullptr ? *mean_ : a_);
    for (size_t i = 0; i < m_; ++i) {
      std::vector row(n_, comparison.new_sum());
      for (size_t k = 0; k < k_; ++k) {
        const long double factor = a[i * k_ + k] - (problem_.centred ? mean[k] : 0);
        for (size_t j = 0; j < n_; ++j) row[j].add(factor, b[k * n_ + j]);
      }
      for (size_t j = 0; j < n_; ++j) comparison.expect_sum(i * n_ + j, row[j]);
    }
  }

 private:
  /// Square tiles, stretched along the axes that are long where others are short.
  void choose_tiles(size_t area) {
    const size_t edge = std::bit_floor(static_cast<size_t>(std::sqrt(static_cast<double>(area))));
    Problem& tile = problem_;
    tile.depth = std::min(k_, edge);
    tile.columns = std::min(n_, edge);
    const auto stretched = [&](size_t length, size_t across) {
      return std::min(length, std::bit_floor(area / across));
    };
    tile.rows = stretched(m_, std::max(tile.columns, tile.depth));
    tile.columns = stretched(n_, std::max(tile.rows, tile.depth));
    tile.depth = stretched(k_, std::max(tile.rows, tile.columns));
    bands_ = {{0, m_}, tile.rows};
    panels_ = {{0, n_}, tile.columns};
  }

  const io::InputArray& a_;
  const io::InputArray& b_;
  const io::InputArray* mean_;
  size_t m_;
  size_t k_;
  size_t n_;
  Shape shape_;
  Split bands_;
  Split panels_;
};

}  // namespace
}  // namespace gpubatch::matmul

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program<matmul::Matmul>(
      {.name = "matmul",
       .purpose = "The product of two matrices of any size. Integers are exact.",
       .inputs = {"A", "B", "--center"},
       .options = {engine::output_option("the product"),
                   {"center", "MEAN", "subtract this vector from each row of A first"}},
       .uses_blas = true},
      argc, argv);
}
