#pragma once

#include <functional>

#include "engine/pipeline/lane.hpp"
#include "engine/pipeline/merge_tree.hpp"
#include "engine/pipeline/store.hpp"

namespace gpubatch::engine {

/// One rank's share of the work: read, copy, kernel and merge, overlapped across lanes.
class Pipeline {
 public:
  Pipeline(const Blueprint& blueprint, const Budget& budget, Lanes lanes, Store& store);

  /// Runs a block of tasks. `report` is told now and then how many are finished.
  void run(Range tasks, const std::function<void(size_t)>& report);

  /// Brings the partials that are on the GPU into the host's tree.
  void download_partials();
  /// The host's tree. Between rounds, rank 0 has all finished work here or on its GPU.
  [[nodiscard]] MergeTree& partials() { return host_tree_; }
  [[nodiscard]] BlockPool::Block new_partial() { return host_blocks_.take(); }
  void add_partial(Subtree subtree) { add_on_host(*lanes_.front(), std::move(subtree)); }

  [[nodiscard]] size_t lanes() const { return lanes_.size(); }
  [[nodiscard]] double kernel_seconds() const { return busy_.seconds(); }

 private:
  void run_task(Lane& lane, Step& loaded, size_t number);
  void load_step(Lane& lane, Step& loaded, const Step& step);
  void write_slice(Lane& lane, const Slice& slice);
  void add_on_host(Lane& lane, Subtree subtree);
  BlockPool::Block download(Lane& lane, const std::byte* partial);

  const Blueprint& blueprint_;
  Budget budget_;
  Lanes lanes_;
  Store& store_;
  BusyTime busy_;

  gpu::DeviceBuffer gpu_memory_;
  BlockPool gpu_blocks_;
  BlockPool host_blocks_;
  MergeTree gpu_tree_;
  MergeTree host_tree_;
};

}  // namespace gpubatch::engine
