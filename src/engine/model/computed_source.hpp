#pragma once

#include <memory>
#include <set>

#include "engine/model/box.hpp"
#include "engine/model/pass.hpp"
#include "io/source.hpp"

namespace gpubatch::engine {

using SharedSource = std::shared_ptr<const io::Source>;

/// An array that is never stored. A pass that reads it makes each part on the lane, on the device,
/// from boxes of other sources, which may be computed too. No bit of it depends on the boxes.
class ComputedSource : public io::DerivedSource {
 public:
  /// All that a pass will ask of one kernel.
  struct Demand {
    std::set<Lengths> box_lengths{};
    size_t scratch_bytes = 0;
  };
  /// Makes `result` from the boxes that needs() gave. It belongs to one lane.
  using BoxKernel = std::function<void(const BoxTile& result, const std::vector<BoxTile>& arguments,
                                       const Work& lane)>;

  ComputedSource(DType dtype, const Lengths& shape, Lengths grain,
                 std::vector<SharedSource> arguments, io::Labels labels, std::string name);

  [[nodiscard]] const std::vector<SharedSource>& arguments() const { return arguments_; }
  /// Along each axis, the number that the bounds of the boxes that it makes are multiples of.
  [[nodiscard]] const Lengths& grain() const { return grain_; }
  [[nodiscard]] virtual Box needs(size_t argument, const Box& box) const = 0;
  [[nodiscard]] virtual size_t scratch_bytes(const Box& /*box*/) const { return 0; }
  /// Like a pass's kernel, it takes its memory at once and does not touch it until it runs.
  [[nodiscard]] virtual BoxKernel kernel(const KernelSetup& setup, const Demand& demand) const = 0;
  /// The message for what its kernel left in Work::fault.
  [[nodiscard]] virtual std::string explain(size_t fault) const = 0;

  [[nodiscard]] std::vector<const io::InputArray*> files() const override;
  /// Reading computes on the calling thread, which suits only a few rows.
  [[nodiscard]] bool reads_tiles_cheaply() const override { return false; }
  void read(Range elements, std::byte* to) const override;
  void read_tile(Range rows, Range columns, std::byte* to) const override;

 private:
  Lengths grain_;
  std::vector<SharedSource> arguments_;
};

/// The same pass over stored sources alone: its kernel first makes the slices of those that are
/// computed. A pass with no kernel writes each source's slice to the array with the same number.
/// Gives nothing if the pass needs no change, and else a pass that refers to it.
std::optional<Pass> with_stored_sources(const Pass& pass);

}  // namespace gpubatch::engine
