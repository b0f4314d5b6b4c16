#pragma once

#include <functional>

#include "engine/execute/executor.hpp"
#include "engine/execute/partials.hpp"
#include "engine/execute/store.hpp"

namespace gpubatch::engine {

/// One rank's share of a pass: read, copy, kernel and merge, overlapped across lanes.
class Pipeline {
 public:
  /// `partials` is null unless the pass has a reduction.
  Pipeline(Executor& executor, const Pass& pass, const Budget& budget, Store& store,
           Partials* partials);

  /// Runs a block of tasks. `report` is told now and then how many are finished.
  void run(Range tasks, const std::function<void(size_t)>& report);

  /// Brings the partials that are on the GPU into the host's tree.
  void download_partials();
  [[nodiscard]] ThreadPool& threads() { return executor_.lane(0).threads(); }

 private:
  /// A lane with its workspace, and what its own buffers hold.
  struct Station {
    Lane& lane;
    Workspace workspace;
    std::vector<Slice> loaded;
    bool is_armed = false;
  };

  size_t run_resident(Range tasks);
  void run_task(Station& station, size_t number);
  std::vector<TileCache::Entry*> load_step(Station& station, Work& work);
  void run_kernel(Station& station, std::span<Work> works);
  void write_outputs(Station& station, const std::vector<Slice>& slices);
  static void download(Lane& lane, std::span<const std::byte> from, std::byte* to);

  Executor& executor_;
  const Pass& pass_;
  Store& store_;
  Partials* partials_;
  size_t window_;
  std::vector<Station> stations_;
  std::optional<BlockPool> gpu_blocks_;  ///< if partials merge on the GPU
  MergeTree gpu_tree_;
};

}  // namespace gpubatch::engine
