#include <algorithm>
#include <array>
#include <bit>

#include "algorithms/matmul/lane_blas.hpp"
#include "formula/operators/product.hpp"
#include "formula/tile_operator.hpp"

namespace gpubatch::formula {
namespace {

struct WidenElement {
  Elements from;
  double* to;

  GPUBATCH_FN void operator()(size_t i) const { to[i] = from.at<double>(i); }
};

/// One element of a stack of products.
struct MultiplyElement {
  const double* a;
  const double* b;
  double* result;
  size_t rows;  ///< Of each product.
  size_t depth;
  size_t columns;
  size_t b_stride;

  GPUBATCH_FN void operator()(size_t i) const {
    const double* row = a + i / columns * depth;
    const double* column = b + i / columns / rows * b_stride + i % columns;
    double sum = 0;
    for (size_t k = 0; k < depth; ++k) sum += row[k] * column[k * columns];
    result[i] = sum;
  }
};

/// Rows times one small matrix, or times each of a stack. BLAS's bits depend on the shape of a
/// call, so each call takes one grain of rows, whatever the box.
class TileProduct final : public TileOperator {
 public:
  TileProduct(const Node& a, const Node& b)
      : shape_(a.shape),
        depth_(a.shape.back()),
        columns_(b.shape.back()),
        is_stack_(b.shape.size() > 2),
        widens_{a.dtype.value() != DType::float64, b.dtype.value() != DType::float64},
        axis_(shape_.size() - 2) {
    shape_.back() = columns_;
    constexpr size_t grain_elements = 256 * kib;
    const size_t rows = std::max<size_t>(grain_elements / std::max(depth_, columns_), aligned_rows);
    while (!is_stack_ && axis_ > 0 && inner_rows_ * shape_[axis_] <= rows)
      inner_rows_ *= shape_[axis_--];
    grain_ = std::min(std::bit_floor(rows / inner_rows_), shape_[axis_]);
  }

  [[nodiscard]] Lengths grain() const override {
    Lengths grain = shape_;
    std::fill_n(grain.begin(), axis_, 1);
    grain[axis_] = grain_;
    return grain;
  }

  [[nodiscard]] Box needs(size_t argument, const Box& box) const override {
    Box needed = argument == 0 || is_stack_ ? box : Box(box.end() - 2, box.end());
    needed[needed.size() - 1 - argument] = {0, depth_};
    return needed;
  }

  [[nodiscard]] size_t scratch_bytes(const Box& box) const override {
    size_t bytes = 0;
    for (size_t i = 0; i < widens_.size(); ++i) {
      if (widens_[i])
        bytes += round_up(engine::size_of_box(needs(i, box)) * sizeof(double), Arena::alignment);
    }
    return bytes;
  }

  void run(const TileWork& work) const override {
    Arena scratch(work.scratch);
    const double* a = widened(work, work.arguments[0], scratch);
    const double* b = widened(work, work.arguments[1], scratch);
    auto* result = work.result.as<double>();
    const size_t rows = work.result.box[axis_].count * inner_rows_;
    const size_t b_stride = is_stack_ ? depth_ * columns_ : 0;
    const size_t call_rows = grain_ * inner_rows_;
    // Tiny calls cost more than they save. cuBLAS also picks its kernel by the alignment of a
    // call's operands, which must then not depend on where the box begins.
    const bool suits_blas =
        call_rows * depth_ * columns_ >= 512 &&
        (!work.on_gpu() || (axis_ == 0 && (call_rows % aligned_rows == 0 || grain_ == shape_[0])));
    if (!suits_blas)
      return work.for_each(work.result.size(),
                           MultiplyElement{a, b, result, rows, depth_, columns_, b_stride});
    const matmul::LaneBlas blas(work.lane);
    for (size_t row = 0; row * columns_ < work.result.size(); row += rows, b += b_stride) {
      const Split calls{{row, rows}, work.on_gpu() ? call_rows : rows};
      for (size_t i = 0; i < calls.parts(); ++i) {
        blas.product(a + calls[i].first * depth_, b, calls[i].count, depth_, columns_,
                     result + calls[i].first * columns_, call_rows);
      }
    }
  }

 private:
  /// So many rows of doubles are a multiple of 256 bytes.
  static constexpr size_t aligned_rows = 32;

  static const double* widened(const TileWork& work, const BoxTile& tile, Arena& scratch) {
    if (tile.dtype == DType::float64) return tile.as<double>();
    auto* copy = scratch.take<double>(tile.size());
    if (work.on_gpu()) {
      work.for_each(tile.size(), WidenElement{tile.elements(), copy});
    } else {
      work.for_each_range(tile.size(), [&](Range part) {
        convert(tile.elements().from(part.first), part.count, copy + part.first);
      });
    }
    return copy;
  }

  Lengths shape_;
  size_t depth_;
  size_t columns_;
  bool is_stack_;
  std::array<bool, 2> widens_;
  size_t axis_;            ///< That the grain cuts.
  size_t inner_rows_ = 1;  ///< For each position along it.
  size_t grain_;
};

}  // namespace

Id tile_product(Graph& graph, Id a, Id b) {
  Lengths shape = graph[a].shape;
  shape.back() = graph[b].shape.back();
  return graph.add({.op = std::make_shared<TileProduct>(graph[a], graph[b]),
                    .shape = shape,
                    .arguments = {a, b},
                    .dtype = DType::float64,
                    .purpose = "matmul"});
}

}  // namespace gpubatch::formula
