#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "algorithms/kmeans/gpu_sums.cuh"

namespace gpubatch::kmeans {
namespace {

using Order = ClusterSums::Order;
using Piece = ClusterSums::Piece;
using Segment = ClusterSums::Segment;

constexpr unsigned run_rows = 128;

/// CUB can say what it needs only on a GPU. It is less than this.
std::span<std::byte> take_sort_space(Arena& scratch, size_t rows) {
  const size_t bytes = 4 * rows + 256 * kib;
  return {scratch.take<std::byte>(bytes), bytes};
}

void number_rows(const gpu::Launcher& launcher, const Labelled& step, std::uint32_t* keys,
                 std::uint32_t* rows) {
  gpu::for_each(launcher, step.rows.rows, [=, labels = step.labels] __device__(size_t row) {
    keys[row] = labels[row];
    rows[row] = static_cast<std::uint32_t>(row);
  });
}

void find_segments(const gpu::Launcher& launcher, Order order, size_t rows) {
  gpu::for_each(launcher, rows, [=] __device__(size_t i) {
    const std::uint32_t label = order.labels[i];
    if (i == 0 || order.labels[i - 1] != label) order.clusters[label].first = i;
    if (i + 1 == rows || order.labels[i + 1] != label) order.clusters[label].end = i + 1;
  });
}

template <class Stored>
__device__ void add_rows(Piece& piece, const Labelled& step, const Order& order, Segment positions,
                         size_t column, double centre) {
#pragma unroll 8
  for (unsigned i = positions.first; i < positions.end; ++i) {
    const double value = step.value<Stored>(order.rows[i], column);
    piece.sum += value - centre;
    piece.squares += (value - centre) * (value - centre);
  }
}

template <class Stored>
void sum_runs(const gpu::Launcher& launcher, Labelled step, Order order) {
  const size_t columns = step.rows.columns;
  gpu::for_each(launcher, step.rows.rows / run_rows * columns, [=] __device__(size_t i) {
    const auto first = static_cast<unsigned>(i / columns * run_rows);
    const std::uint32_t label = order.labels[first];
    if (order.labels[first + run_rows - 1] != label) return;
    Piece piece{};
    add_rows<Stored>(piece, step, order, {first, first + run_rows}, i % columns,
                     step.centres[label * columns + i % columns]);
    order.runs[i] = piece;
  });
}

template <class Stored>
void sum_clusters(const gpu::Launcher& launcher, const gpu::Reduction<double>& squares,
                  Labelled step, Order order, Sums<double> sums) {
  const auto accumulate = [=] __device__(size_t, gpu::Strand strand) {
    double own_squares = 0;
    for (size_t i = strand.index; i < sums.k * sums.columns; i += strand.count) {
      const size_t cluster = i / sums.columns;
      const size_t column = i % sums.columns;
      const Segment all = order.clusters[cluster];
      if (all.first == all.end) continue;
      const unsigned runs_first =
          min(static_cast<unsigned>(round_up(all.first, run_rows)), all.end);
      const unsigned runs_end = max(all.end / run_rows * run_rows, runs_first);
      Piece piece{sums.of(cluster)[column], 0};
      for (const Segment ends : {Segment{all.first, runs_first}, Segment{runs_end, all.end}})
        add_rows<Stored>(piece, step, order, ends, column, step.centres[i]);
#pragma unroll 4
      for (size_t run = runs_first / run_rows; run < runs_end / run_rows; ++run) {
        piece.sum += order.runs[run * sums.columns + column].sum;
        piece.squares += order.runs[run * sums.columns + column].squares;
      }
      sums.of(cluster)[column] = piece.sum;
      if (column == 0) sums.size(cluster) += all.end - all.first;
      own_squares += piece.squares;
    }
    return own_squares;
  };
  squares.run(launcher, 1, accumulate,
              [=] __device__(size_t, double total) { sums.squares() += total; });
}

void sum_marks(const gpu::Launcher& launcher, const gpu::Reduction<double>& marks, Labelled step,
               Sums<double> sums) {
  const size_t first_row = step.rows.first / step.rows.columns;
  const auto accumulate = [=] __device__(size_t, gpu::Strand strand) {
    double sum = 0;
    for (size_t row = strand.index; row < step.rows.rows; row += strand.count)
      sum += mark_of(first_row + row, step.labels[row]);
    return sum;
  };
  marks.run(launcher, 1, accumulate,
            [=] __device__(size_t, double total) { sums.marks() += total; });
}

}  // namespace

ClusterSums::ClusterSums(const Problem& problem, const engine::KernelSetup& setup)
    : sort_space_(take_sort_space(setup.scratch, problem.labelling.step_rows)),
      clusters_(setup.scratch.take<Segment>(problem.labelling.k())),
      runs_(setup.scratch.take<Piece>(problem.labelling.step_rows / run_rows * problem.columns())),
      // Each term is long, so it gets a strand of its own.
      squares_(setup.scratch, setup.block_size, 1, 8 * problem.labelling.centre_values()),
      marks_(setup.scratch, setup.block_size, 1, problem.labelling.step_rows) {
  for (std::uint32_t** buffer : {&keys_[0], &keys_[1], &rows_[0], &rows_[1]})
    *buffer = setup.scratch.take<std::uint32_t>(problem.labelling.step_rows);
}

Order ClusterSums::sort(const gpu::Launcher& launcher, const Labelled& step, size_t k) const {
  number_rows(launcher, step, keys_[0], rows_[0]);
  cub::DoubleBuffer keys(keys_[0], keys_[1]);
  cub::DoubleBuffer rows(rows_[0], rows_[1]);
  size_t bytes = sort_space_.size();
  gpu::check(cub::DeviceRadixSort::SortPairs(
                 sort_space_.data(), bytes, keys, rows, narrow<int>(step.rows.rows), 0,
                 static_cast<int>(std::bit_width((k - 1) | 1U)), launcher.stream->get()),
             "sort rows by label");
  const Order order{keys.Current(), rows.Current(), clusters_, runs_};
  launcher.stream->fill(clusters_, 0, k * sizeof(Segment));
  find_segments(launcher, order, step.rows.rows);
  return order;
}

void ClusterSums::add(const gpu::Launcher& launcher, const Labelled& step,
                      Sums<double> sums) const {
  sum_marks(launcher, marks_, step, sums);
  const Order order = sort(launcher, step, sums.k);
  visit(step.rows.dtype, [&]<class Stored>(Stored) {
    sum_runs<Stored>(launcher, step, order);
    sum_clusters<Stored>(launcher, squares_, step, order, sums);
  });
}

}  // namespace gpubatch::kmeans
