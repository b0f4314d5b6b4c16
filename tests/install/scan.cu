// Running sums by blocks, in two forms that GCC 12 can compile to nothing.

#include <algorithm>
#include <gpubatch/gpubatch.hpp>

using gpubatch::Span;
using gpubatch::Tile;

constexpr size_t block_rows = 256;

/// `before[b]` is the sum of all that precedes block b. A tile that starts within a block works
/// back from the next.
template <class In, class Out>
inline void scan(In x, Out y, Span<const double> before) {
  const size_t first = x.first_row;
  for (size_t b = first / block_rows; b <= (first + x.rows - 1) / block_rows; ++b) {
    const size_t low = std::max(b * block_rows, first) - first;
    const size_t high = std::min((b + 1) * block_rows - first, size_t{x.rows});
    double sum = before[b];
    if (b * block_rows < first) {
      sum = before[b + 1];
      for (size_t i = low; i < high; ++i) sum -= x.data()[i];
    }
    for (size_t i = low; i < high; ++i) y.data()[i] = sum += x.data()[i];
  }
}

struct WithTiles {
  void on_cpu(Tile<const double> x, Tile<double> y, Span<const double> before) const {
    scan(x, y, before);
  }
};

/// Its pointer comes after its numbers.
template <class T>
struct OwnView {
  size_t rows, columns, first_row;
  T* values;

  explicit OwnView(Tile<T> tile)
      : rows(tile.rows), columns(tile.columns), first_row(tile.first_row), values(tile.data()) {}
  [[nodiscard]] T* data() const { return values; }
};

struct WithOwnViews {
  void on_cpu(Tile<const double> x, Tile<double> y, Span<const double> before) const {
    std::apply([](auto... views) { scan(views...); }, std::tuple{OwnView(x), OwnView(y), before});
  }
};

GPUBATCH_WORKLOAD(scan, "Running sums of 1.5, 2 and 4.", command) {
  const auto x = command.input<double>("x", "the values");
  const auto sums = command.output<double>("output", "the sums");
  const auto again = command.output<double>("again", "the same");
  return [=](gpubatch::Run& run) {
    const auto before = run.share(std::vector<double>{0, 7.5});
    run.transform_tiles(WithTiles{}, x, sums, before);
    run.transform_tiles(WithOwnViews{}, x, again, before);
  };
}
