#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "engine/model/computed_source.hpp"
#include "formula/lowering.hpp"

namespace gpubatch::formula {

/// The fused work of a node, as far down as the nodes that it has to read as sources.
struct FusedRegion {
  FusedRegion(const Graph& graph, Id root);

  Id id;
  std::vector<Leaf> leaves;
  std::vector<Id> tables;
  std::vector<std::string> complaints;
  /// True if it reduces within rows or counts across them.
  bool needs_whole_rows;
};

/// Makes any box of a fused node with a program for that box's lengths.
class FusedSource final : public engine::ComputedSource {
 public:
  /// It has an argument for each leaf. Without the region's tables it only serves for planning.
  FusedSource(const Graph& graph, FusedRegion region, DType dtype, Sources arguments,
              std::map<Id, Table> tables);

  [[nodiscard]] const FusedRegion& region() const { return region_; }
  [[nodiscard]] engine::Box needs(size_t argument, const engine::Box& box) const override;
  [[nodiscard]] BoxKernel kernel(const engine::KernelSetup& setup,
                                 const Demand& demand) const override;
  [[nodiscard]] std::string explain(size_t fault) const override;

 private:
  /// A program, and the kernels that share what is compiled of it.
  struct Variant {
    Program program;
    std::function<std::unique_ptr<engine::Kernel>(const engine::KernelSetup&)> kernels{};
  };

  const Variant& variant_for(const Lengths& row_lengths, size_t most_rows,
                             engine::Backend backend) const;
  [[nodiscard]] engine::Work work_for(Range rows, const engine::BoxTile& result,
                                      const std::vector<engine::BoxTile>& arguments,
                                      const engine::Work& lane) const;

  const Graph& graph_;
  FusedRegion region_;
  std::map<Id, Table> tables_;
  mutable std::mutex mutex_;
  mutable std::map<std::tuple<Lengths, size_t, engine::Backend>, Variant> variants_;
};

}  // namespace gpubatch::formula
