#pragma once

#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "engine/model/tiling.hpp"
#include "formula/fused_source.hpp"

namespace gpubatch::formula {

/// A node as a computed source of the type `dtype`. `source_of` gives the nodes that it reads.
/// Without a supplier of tables, it only serves for planning.
SharedSource computed_source(const Graph& graph, Id id, DType dtype,
                             const std::function<SharedSource(Id)>& source_of, Supplier* tables);

/// A pass that writes a node to an intermediate.
struct Storage {
  Id id;
  std::optional<Lengths> grain;  ///< Set if it goes by boxes, and not by a program over the rows.
};

/// Decides which nodes are computed inline, on the lane of the pass that reads them, and which are
/// stored first. A node is stored if the boxes that its reader wants would make it do far more than
/// boxes of its own choice. This goes by shapes alone, so never by --memory or the ranks.
class SourcePlanner {
 public:
  /// Gives a node's source if that is a file or has been made already, and else null.
  using Lookup = std::function<SharedSource(Id)>;

  SourcePlanner(const Graph& graph, Lookup lookup) : graph_(&graph), lookup_(std::move(lookup)) {}

  // Each of these three gives the nodes to be stored beforehand, in order, and takes that as done.
  /// For a pass that reads rows of this node as a source.
  [[nodiscard]] std::vector<Storage> before_reading(Id id);
  /// For a program over the rows of these nodes, or of those that they reduce.
  [[nodiscard]] std::vector<Storage> before_fusing(const std::vector<Id>& roots);
  /// For a pass that writes this node.
  [[nodiscard]] std::vector<Storage> before_writing(Id id);

  /// Whether a tile operator is computed in the pass that writes this node, which then goes by
  /// boxes.
  [[nodiscard]] bool writes_by_boxes(Id id) const;
  /// The grain of those boxes, which suits as many of its tile operators as one grain can.
  [[nodiscard]] Lengths grain_for_writing(Id id) const;

 private:
  /// A node's source as far as planning needs it, which cannot be read.
  struct Sketch {
    SharedSource source;
    std::vector<Id> arguments{};
    const engine::ComputedSource* computed = nullptr;
  };
  /// What some tasks want of a node.
  struct Probe {
    engine::Box box;              ///< A typical one.
    engine::Box next;             ///< That of the task after it.
    engine::Box far;              ///< That of a task that is further along every axis that is cut.
    bool has_long_steps = false;  ///< Its boxes have many rows, unless --memory is small.
  };

  [[nodiscard]] static Probe probe_of(const Lengths& lengths, const Lengths& shape);
  const Sketch& sketch_of(Id id) const;
  [[nodiscard]] bool is_inline_operator(Id id) const;
  [[nodiscard]] bool has_inline_operator(Id id, std::set<Id>& seen) const;
  [[nodiscard]] size_t span_of(Id id, const engine::Box& box) const;
  [[nodiscard]] Probe probe_of_rows(Id id) const;
  [[nodiscard]] Probe own_probe(Id id) const;
  [[nodiscard]] bool suits(Id id, const Probe& probe, size_t limit) const;
  [[nodiscard]] size_t cheap_halo(Id id, const Probe& probe, size_t limit) const;
  void settle(Id id, const Probe& probe, size_t limit);
  void settle_arguments(Id id, const Probe& probe, size_t limit, bool only_operators = false);
  void settle_fusing(Id id);
  void settle_writing(Id id);

  const Graph* graph_;
  Lookup lookup_;
  std::set<Id> stored_;
  std::vector<Storage> newly_stored_;
  std::set<std::tuple<Id, Lengths, size_t>> settled_;
  mutable std::map<Id, Sketch> sketches_;
};

}  // namespace gpubatch::formula
