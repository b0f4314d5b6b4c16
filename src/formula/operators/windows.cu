// The rolling windows of an array as a further axis.

#include <cstdint>
#include <optional>
#include <utility>

#include "formula/operators/lanes.hpp"
#include "formula/operators/rolling.hpp"

namespace gpubatch::formula {
namespace {

/// A strip is one position of the lines that lie side by side.
template <class Element>
struct WindowCopier {
  const Element* elements;
  Element* windows;
  Element fill;
  Range read, written;
  size_t width, stride;
  RollingWindow window;

  template <size_t Most>
  GPUBATCH_FN void walk(size_t strip, Range lanes) const {
    const size_t length = window.length();
    const size_t start = (written.first + strip % written.count) * stride;
    const Element* lines = elements + strip / written.count * read.count * width + lanes.first;
    Element* own = windows + (strip * width + lanes.first) * length;
    for (size_t place = 0; place < length; ++place) {
      // Before the axis's start, this wraps around to beyond its end.
      const size_t row = start + place - window.before - read.first;
      for (size_t lane = 0; lane < lanes.count; ++lane)
        own[lane * length + place] = row < read.count ? lines[row * width + lane] : fill;
    }
  }
};

class WindowsAsAxis final : public TileOperator {
 public:
  WindowsAsAxis(Lengths shape, RollingWindow window, size_t stride, Word fill)
      : shape_(std::move(shape)), window_(window), stride_(stride), fill_(fill) {}

  [[nodiscard]] std::string parameters() const override {
    return std::to_string(fill_) + text_of_numbers(window_.axis, window_.before, stride_);
  }
  [[nodiscard]] bool goes_by_row(const Graph&, const Node&, size_t rows) const override {
    return window_.axis == 0 && shape_[0] == rows;
  }

  [[nodiscard]] std::optional<Carried> carried(const Graph&, const Node&, size_t axis,
                                               size_t) const override {
    if (axis == window_.axis || axis >= shape_.size()) return std::nullopt;
    return Carried{{axis}};
  }

  [[nodiscard]] Lengths grain() const override {
    Lengths grain(shape_.size(), 1);
    grain.push_back(window_.length());
    return grain;
  }

  [[nodiscard]] Box needs(size_t /*argument*/, const Box& box) const override {
    Box needed(box.begin(), box.end() - 1);
    Range& along = needed[window_.axis];
    along = window_.around({along.first * stride_, (along.count - 1) * stride_ + 1},
                           shape_[window_.axis]);
    return needed;
  }

  [[nodiscard]] size_t halo_rows() const override { return window_.halo_rows(); }

  void run(const TileWork& work) const override {
    if (work.result.dtype == DType::float32)
      return copy(work, static_cast<float>(as<double>(fill_)));
    copy(work, fill_);
  }

 private:
  template <class Element>
  void copy(const TileWork& work, Element fill) const {
    const BoxTile& values = work.arguments[0];
    const Lines lines(values.box, window_.axis);
    const Range written = work.result.box[window_.axis];
    walk_lanes(
        work, lines.count / lines.stride * written.count, lines.stride,
        WindowCopier<Element>{values.as<const Element>(), work.result.as<Element>(), fill,
                              values.box[window_.axis], written, lines.stride, stride_, window_});
  }

  Lengths shape_;  ///< Of the argument.
  RollingWindow window_;
  size_t stride_;
  Word fill_;
};

}  // namespace

Id windows_of(Graph& graph, Id values, RollingWindow window, size_t stride, Word fill) {
  const Node& node = graph[values];
  Lengths shape = node.shape;
  shape[window.axis] = ceil_div(shape[window.axis], stride);
  shape.push_back(window.length());
  return graph.add({.op = std::make_shared<WindowsAsAxis>(node.shape, window, stride, fill),
                    .shape = std::move(shape),
                    .arguments = {values},
                    .dtype = node.dtype,
                    .purpose = "rolling windows"});
}

}  // namespace gpubatch::formula
