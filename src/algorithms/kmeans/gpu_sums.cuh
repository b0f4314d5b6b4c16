#pragma once

#include "algorithms/kmeans/kernel.hpp"
#include "gpu/reduction.cuh"

namespace gpubatch::kmeans {

/// A step's rows with their labels.
struct Labelled {
  engine::Operand rows;
  const std::uint32_t* labels;
  const double* centres;
  const double* scales;  ///< to unit length; null unless under cosine

  template <class Stored>
  [[nodiscard]] __device__ double value(size_t row, size_t column) const {
    const auto stored =
        static_cast<double>(value_of(rows.as<Stored>()[row * rows.columns + column]));
    return scales != nullptr ? stored * scales[row] : stored;
  }
};

/// Sums each cluster without atomics: rows are sorted by label, and each column of a cluster is one
/// thread's. Long runs of one label are summed ahead, so that a huge cluster is no bottleneck.
class ClusterSums {
 public:
  ClusterSums(const Problem& problem, const engine::KernelSetup& setup);

  void add(const gpu::Launcher& launcher, const Labelled& step, Sums<double> sums) const;

  struct Piece {
    double sum;
    double squares;
  };
  /// A cluster's positions in the sorted rows.
  struct Segment {
    unsigned first;
    unsigned end;
  };
  struct Order {
    const std::uint32_t* labels;
    const std::uint32_t* rows;
    Segment* clusters;
    Piece* runs;
  };

 private:
  [[nodiscard]] Order sort(const gpu::Launcher& launcher, const Labelled& step, size_t k) const;

  std::uint32_t* keys_[2];
  std::uint32_t* rows_[2];
  std::span<std::byte> sort_space_;
  Segment* clusters_;
  Piece* runs_;
  gpu::Reduction<double> squares_;
  gpu::Reduction<double> marks_;
};

}  // namespace gpubatch::kmeans
