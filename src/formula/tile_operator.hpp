#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "core/simd.hpp"
#include "core/thread_pool.hpp"
#include "engine/model/box.hpp"
#include "engine/model/kernel.hpp"
#include "formula/operator.hpp"

#ifdef __CUDACC__
#include "gpu/for_each.cuh"
#endif

namespace gpubatch::formula {

using engine::Box;
using engine::BoxTile;

/// A tile as lines along one of its axes. Lines that are numbered one after another lie side by
/// side in memory, unless the axis is the last.
struct Lines {
  Lines(const Box& box, size_t axis) : length(box[axis].count) {
    for (size_t later = axis + 1; later < box.size(); ++later) stride *= box[later].count;
    count = engine::size_of_box(box) / length;
  }

  /// Where in the tile a line has its element number `position`.
  [[nodiscard]] GPUBATCH_FN size_t index(size_t line, size_t position) const {
    return (line / stride * length + position) * stride + line % stride;
  }

  size_t length;
  size_t stride = 1;  ///< Between the elements of a line.
  size_t count;
};

/// Lets a functor stop the job. TileOperator::explain() is given the lowest code.
struct Fault {
  size_t* lowest;

  GPUBATCH_FN void report(size_t code) const {
#ifdef __CUDA_ARCH__
    gpu::report_fault(lowest, code);
#else
    const std::atomic_ref shared(*lowest);
    for (size_t seen = shared; code < seen && !shared.compare_exchange_weak(seen, code);) {
    }
#endif
  }
};

/// One box of an operator's work. Every pointer is to the device's memory, which on a GPU only
/// functors and libraries may touch.
struct TileWork {
  BoxTile result;
  std::vector<BoxTile> arguments;   ///< The boxes that needs() asked for. They are read-only.
  std::vector<const Word*> tables;  ///< Copies of the operator's tables().
  std::byte* scratch;               ///< Of scratch_bytes(). An Arena cuts it into arrays.
  /// For libraries: `launcher.stream` and `cublas()` on a GPU, and else `threads`, or null.
  const engine::Work& lane;

  [[nodiscard]] bool on_gpu() const { return lane.launcher.stream != nullptr; }
  [[nodiscard]] Fault fault() const { return {lane.fault}; }

  /// Calls `functor(index)` for each index below `count`, in any order. The functor is a struct of
  /// plain values with a const GPUBATCH_FN operator(). A later for_each sees what it has written.
  template <class Functor>
  void for_each(size_t count, const Functor& functor) const {
#ifdef __CUDACC__
    if (on_gpu()) return gpu::for_each(lane.launcher, count, functor);
#else
    ensure(!on_gpu(), "an operator with a kernel must be in a .cu file");
#endif
    for_each_range(count, [&](Range range) {
      vectorised([=] {
        for (size_t index = range.first; index < range.end(); ++index) functor(index);
      });
    });
  }

  /// On the CPU alone, for loops that are shaped for its caches: gives each thread a range.
  template <class Body>
  void for_each_range(size_t count, const Body& body) const {
    const size_t shares = std::min(count, lane.threads == nullptr ? 1 : lane.threads->size());
    if (shares <= 1) return body(Range{0, count});
    lane.threads->for_each(shares, [&](size_t share, size_t) {
      body(even_share({0, count}, shares, share));
    });
  }
};

/// An operator that makes any box of its result from boxes of its arguments. The planner chooses
/// the boxes to fit --memory, so no bit of the result may depend on them. The tiles have the types
/// of their nodes.
class TileOperator : public Operator {
 public:
  /// Along each axis of the result, the number that a box's bounds are multiples of. The axis's
  /// length means that boxes have all of it. With no grain, any box will do.
  [[nodiscard]] virtual Lengths grain() const { return {}; }
  /// The box of an argument that a box of the result is made from. It may be empty.
  [[nodiscard]] virtual Box needs(size_t /*argument*/, const Box& box) const { return box; }
  /// The rows beyond its own that a box needs of the first argument, as for a rolling window.
  [[nodiscard]] virtual size_t halo_rows() const { return 0; }
  /// The scratch memory that a box takes. It is asked of every box, also where there is no GPU.
  [[nodiscard]] virtual size_t scratch_bytes(const Box& /*box*/) const { return 0; }
  /// Small constant arrays that run() needs on the device.
  [[nodiscard]] virtual std::vector<Table> tables() const { return {}; }

  virtual void run(const TileWork& work) const = 0;

  /// The message for a code that was given to Fault::report().
  [[nodiscard]] virtual std::string explain(size_t /*code*/) const { return {}; }

  void work_out(const Graph& graph, Node& node) const override;
  /// Its node as a computed source.
  [[nodiscard]] SharedSource computed_from(const Node& node, Sources arguments) const;
};

/// What the tile operators that are fused into a node need of their boxes along one of its axes.
enum class Reach : std::uint8_t { none, halo, whole_axis };
Reach reach_along(const Graph& graph, Id id, size_t axis);

}  // namespace gpubatch::formula
