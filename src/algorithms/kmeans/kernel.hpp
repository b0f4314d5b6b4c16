#pragma once

#include <cmath>

#include "algorithms/kmeans/farthest.hpp"
#include "core/philox.hpp"
#include "neighbours/labeller.hpp"

// Each pass labels the rows. Then it sums each cluster, samples rows for the start, or finds the
// farthest rows for empty clusters. Under cosine, all take a row at unit length.
namespace gpubatch::kmeans {

using neighbours::Metric;

/// The partial of an iteration. `Number` is double or const double.
template <class Number>
struct Sums {
  Number* numbers;
  size_t k;
  size_t columns;

  /// Of each row's difference from its centre.
  [[nodiscard]] GPUBATCH_FN Number& squares() const { return numbers[0]; }
  /// Of each row's mark_of(), so it changes if any label does.
  [[nodiscard]] GPUBATCH_FN Number& marks() const { return numbers[1]; }
  [[nodiscard]] GPUBATCH_FN Number& size(size_t cluster) const { return numbers[2 + cluster]; }
  /// The sum of its rows' differences from its centre, which loses nothing to a far origin.
  [[nodiscard]] GPUBATCH_FN Number* of(size_t cluster) const {
    return numbers + 2 + k + cluster * columns;
  }
};

GPUBATCH_FN inline double mark_of(size_t row, std::uint32_t label) {
  return open_uniform(philox(label, row)) - 0.5;
}

/// The partial of a sample has these one after another. Row i falls to bucket i mod their number,
/// which keeps one of its rows, drawn by its squared distance from the nearest centre.
template <class Number>
struct Bucket {
  static constexpr size_t header = 3;
  Number* numbers;

  GPUBATCH_FN static Bucket at(Number* partial, size_t number, size_t columns) {
    return {partial + number * (header + columns)};
  }

  [[nodiscard]] GPUBATCH_FN Number& all_squares() const { return numbers[0]; }
  [[nodiscard]] GPUBATCH_FN Number& priority() const {
    return numbers[1];
  }  ///< 0 while it has no row
  [[nodiscard]] GPUBATCH_FN Number& square() const { return numbers[2]; }
  [[nodiscard]] GPUBATCH_FN Number* row() const { return numbers + header; }

  /// True if that row is to replace the one it has.
  GPUBATCH_FN bool offer(double row_square, double least_square, PhiloxWords random) const {
    if (row_square < least_square) return false;
    all_squares() += row_square;
    const double row_priority = row_square / -std::log(open_uniform(random));
    if (!(row_priority > priority())) return false;
    priority() = row_priority;
    square() = row_square;
    return true;
  }

  [[nodiscard]] GPUBATCH_FN bool yields_to(Bucket<const double> later) const {
    return later.priority() > priority();
  }
  /// After the row has been taken, if it yields.
  GPUBATCH_FN void merge_header(Bucket<const double> later) const {
    all_squares() += later.all_squares();
    if (!yields_to(later)) return;
    priority() = later.priority();
    square() = later.square();
  }
};

/// A cosine cannot tell directions apart whose squared distance is less.
inline double least_square(const neighbours::Space& space) {
  return space.metric == Metric::cosine ? static_cast<double>(space.columns + 16) * 0x1p-52 : 0;
}

struct Problem {
  neighbours::Labelling labelling;
  size_t buckets = 0;  ///< of a sample
  std::uint64_t seed = 0;
  std::uint64_t stream = 0;
  size_t far_rows = 0;  ///< how many to find

  [[nodiscard]] bool sums() const { return buckets == 0 && far_rows == 0; }
  [[nodiscard]] size_t columns() const { return labelling.space.columns; }
  /// In doubles.
  [[nodiscard]] size_t partial_size() const {
    if (far_rows > 0) return far_rows * sizeof(FarRow) / sizeof(double);
    return buckets > 0 ? buckets * (Bucket<double>::header + columns())
                       : 2 + labelling.k() * (1 + columns());
  }
  [[nodiscard]] double least_square() const { return kmeans::least_square(labelling.space); }
  [[nodiscard]] bool is_cosine() const { return labelling.space.metric == Metric::cosine; }
};

using KernelMaker = decltype(engine::Pass::kernel);

KernelMaker cpu_kernels(const Problem& problem);
KernelMaker gpu_kernels(const Problem& problem);

}  // namespace gpubatch::kmeans
