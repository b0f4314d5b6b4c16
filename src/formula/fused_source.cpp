#include "formula/fused_source.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "formula/pass.hpp"

namespace gpubatch::formula {
namespace {

using engine::Box;
using engine::BoxTile;

/// Gives the tables that it has, and notes those that it lacks.
class KnownTables final : public Supplier {
 public:
  explicit KnownTables(std::map<Id, Table> tables) : tables_(std::move(tables)) {}

  Table table_of(Id id) override {
    if (tables_.try_emplace(id).second) lacking.push_back(id);
    return tables_[id];
  }
  SharedSource source_of(Id /*id*/) override {
    throw std::logic_error("a program over boxes is given its sources");
  }

  std::vector<Id> lacking;

 private:
  std::map<Id, Table> tables_;
};

/// On a CPU a step is to stay in the cache. On a GPU only work within rows takes memory for one.
/// That memory is to shrink with the boxes, as they follow --memory.
size_t fused_step_rows(const Node& node, size_t box_rows, size_t box_width,
                       engine::Backend backend) {
  const size_t elements = backend == engine::Backend::cpu ? 64 * kib
                          : node.has_row_work             ? 512 * kib
                                                          : 256 * mib;
  return std::clamp<size_t>(
      elements / (node.has_row_work ? node.width : box_width), 1,
      node.has_row_work ? std::bit_floor(box_rows) : Shape(node.shape).rows());
}

Lengths fused_grain(const Node& node, bool needs_whole_rows) {
  if (!needs_whole_rows || node.shape.empty()) return {};
  Lengths grain = node.shape;
  grain[0] = 1;
  return grain;
}

Range rows_of_box(const Box& box) { return box.empty() ? Range{0, 1} : box[0]; }

Lengths row_lengths_of(const Lengths& lengths) {
  return {lengths.begin() + (lengths.empty() ? 0 : 1), lengths.end()};
}

}  // namespace

FusedRegion::FusedRegion(const Graph& graph, Id root) : id(root) {
  KnownTables none({});
  Lowering lowering(graph, none);
  lowering.add_box(id, DType::int64, graph[id].shape);
  leaves = lowering.leaves();
  tables = none.lacking;
  needs_whole_rows = graph[id].has_row_work || lowering.counts_across_rows();
  complaints = std::move(lowering).finish().complaints;
}

FusedSource::FusedSource(const Graph& graph, FusedRegion region, DType dtype, Sources arguments,
                         std::map<Id, Table> tables)
    : ComputedSource(dtype, graph[region.id].shape,
                     fused_grain(graph[region.id], region.needs_whole_rows), std::move(arguments),
                     {}, "a computed array"),
      graph_(graph),
      region_(std::move(region)),
      tables_(std::move(tables)) {}

Box FusedSource::needs(size_t argument, const Box& box) const {
  const Leaf& leaf = region_.leaves[argument];
  if (!region_.needs_whole_rows) return leaf.box_for(box);
  // The leaf may be in a stage with other axes than the result's.
  Box rows = engine::whole_box(leaf.domain);
  rows[0] = rows_of_box(box);
  return leaf.box_for(rows);
}

const FusedSource::Variant& FusedSource::variant_for(const Lengths& row_lengths, size_t most_rows,
                                                     engine::Backend backend) const {
  const std::lock_guard lock(mutex_);
  const Node& node = graph_[region_.id];
  const size_t step_rows = fused_step_rows(node, most_rows, elements_in(row_lengths), backend);
  const std::tuple key(row_lengths, step_rows, backend);
  if (const auto known = variants_.find(key); known != variants_.end()) return known->second;
  Lengths lengths = row_lengths;
  if (!node.shape.empty()) lengths.insert(lengths.begin(), node.shape[0]);
  KnownTables tables(tables_);
  Lowering lowering(graph_, tables);
  lowering.add_box(region_.id, dtype(), lengths);
  ensure(tables.lacking.empty() && lowering.leaves().size() == arguments().size(),
         "the programs of one region differ in what they read");
  Variant& variant = variants_[key] = {std::move(lowering).finish()};
  variant.program.step_rows = step_rows;
  variant.kernels = kernels_of(variant.program, backend);
  return variant;
}

engine::Work FusedSource::work_for(Range rows, const BoxTile& result,
                                   const std::vector<BoxTile>& arguments,
                                   const engine::Work& lane) const {
  const Range all_rows = rows_of_box(result.box);
  const size_t row_bytes = result.size() / all_rows.count * size_of(result.dtype);
  size_t corner = 0;
  for (size_t axis = 0; axis < result.box.size(); ++axis)
    corner = corner * shape().axes()[axis] + result.box[axis].first;
  engine::Work work{
      .items = rows,
      .outputs = {{{corner}, result.data + (rows.first - all_rows.first) * row_bytes}},
      .fault = lane.fault,
      .launcher = lane.launcher};
  for (size_t i = 0; i < arguments.size(); ++i) {
    const BoxTile& tile = arguments[i];
    work.inputs.push_back(
        {{}, tile.elements().from(region_.leaves[i].index_of_row(rows.first, tile.box))});
  }
  return work;
}

FusedSource::BoxKernel FusedSource::kernel(const engine::KernelSetup& setup,
                                           const Demand& demand) const {
  struct Workers {
    size_t step_rows;
    std::vector<std::shared_ptr<engine::Kernel>> kernels{};
  };
  std::map<Lengths, size_t> most_rows;
  for (const Lengths& lengths : demand.box_lengths) {
    size_t& rows = most_rows[row_lengths_of(lengths)];
    rows = std::max(rows, lengths.empty() ? 1 : lengths[0]);
  }
  std::map<Lengths, Workers> by_row_lengths;
  for (const auto& [row_lengths, rows] : most_rows) {
    const Variant& variant = variant_for(row_lengths, rows, setup.backend);
    Workers& workers =
        by_row_lengths.emplace(row_lengths, Workers{variant.program.step_rows}).first->second;
    while (workers.kernels.size() < std::min(setup.threads, ceil_div(rows, workers.step_rows)))
      workers.kernels.push_back(
          variant.kernels({setup.backend, 1, setup.block_size, setup.scratch}));
  }
  return [this, by_row_lengths](const BoxTile& result, const std::vector<BoxTile>& arguments,
                                const engine::Work& lane) {
    const Workers& workers = by_row_lengths.at(row_lengths_of(engine::lengths_of(result.box)));
    const Split steps{rows_of_box(result.box), workers.step_rows};
    if (lane.threads == nullptr || workers.kernels.size() == 1 || steps.parts() == 1) {
      for (size_t step = 0; step < steps.parts(); ++step)
        workers.kernels[0]->run(work_for(steps[step], result, arguments, lane));
      return;
    }
    std::vector<size_t> faults(workers.kernels.size(), engine::no_fault);
    lane.threads->for_each(faults.size(), [&](size_t share, size_t) {
      const Range own = even_share({0, steps.parts()}, faults.size(), share);
      for (size_t step = own.first; step < own.end(); ++step) {
        engine::Work work = work_for(steps[step], result, arguments, lane);
        work.fault = &faults[share];
        workers.kernels[share]->run(work);
      }
    });
    *lane.fault = std::min(*lane.fault, std::ranges::min(faults));
  };
}

std::string FusedSource::explain(size_t fault) const {
  return explain_fault(region_.complaints, fault, !shape().axes().empty());
}

}  // namespace gpubatch::formula
