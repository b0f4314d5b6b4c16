// -k on a GPU, where the neighbours stay until their tile or the round ends.

#include <mutex>
#include <utility>

#include "neighbours/gpu/kernels.hpp"
#include "neighbours/gpu/prefilter.cuh"
#include "neighbours/gpu/top_k.cuh"
#include "search/emitter.hpp"

namespace gpubatch::neighbours {
namespace {

/// A tile of queries, with what they have found.
struct QueryTile {
  Side side;
  Neighbour* lists;
  Range queries{};
  size_t rows_seen = 0;
  bool has_gained = false;
};

/// The lanes of a GPU take turns at the same tiles, since limits that each learned alone would let
/// many more pairs through. Each brings one tile's memory.
struct SharedTiles {
  std::mutex turn;
  std::vector<QueryTile*> by_last_use;
};

void empty_lists(const gpu::Launcher& launcher, Neighbour* lists, size_t count) {
  gpu::for_each(launcher, count, [=] __device__(size_t i) { lists[i] = {}; });
}

/// What a tile had, on its way to the sink.
struct TileResult {
  Range queries{};
  std::vector<Neighbour> lists{};
};

class NearestKernel final : public engine::Kernel {
 public:
  NearestKernel(const Problem& problem, Arena& scratch, std::shared_ptr<SharedTiles> shared)
      : problem_(problem),
        prefilter_(problem.space,
                   {problem.tile_queries, problem.step_rows,
                    std::max<size_t>(room_for(2 * problem.k), 512)},
                   scratch),
        rows_{{scratch, problem.space.columns, problem.step_rows}},
        own_tile_{{{scratch, problem.space.columns, problem.tile_queries}},
                  scratch.take<Neighbour>(problem.tile_queries * problem.k)},
        shared_(std::move(shared)) {}

  void warm_up(const engine::Work& work) override {
    prepare_rows(work);
    begin(own_tile_, work);
    prefilter_.face(work, own_tile_.side, rows_);
    const Scan scan{{0, 1}, {0, 1}};
    const TopK top_k = top_k_of(own_tile_, work);
    prefilter_.filter(scan, 1, top_k);
    prefilter_.measure_all(scan, prefilter_.filter(scan, 0, top_k), top_k);
    own_tile_.queries = {};
  }

  void run(const engine::Work& work) override {
    emitter_.connect(work);
    prepare_rows(work);
    TileResult tile_result;
    {
      const std::lock_guard lock(shared_->turn);
      if (std::exchange(stream_, work.launcher.stream) == nullptr)
        shared_->by_last_use.insert(shared_->by_last_use.begin(), &own_tile_);
      QueryTile& tile = tile_for(search::rows_in(work.inputs[1]));
      if (tile.queries != search::rows_in(work.inputs[1])) {
        tile_result = take_result(tile);
        begin(tile, work);
      }
      search_step(tile, work);
      stream_->wait();
    }
    emit(tile_result);
  }

  void end_round() override {
    if (stream_ != nullptr) emit(take_result(own_tile_));
  }

 private:
  static size_t room_for(size_t expected) { return 3 * expected + 32; }

  void prepare_rows(const engine::Work& work) {
    rows_.stored = work.inputs[0];
    prefilter_.prepare(work, rows_);
  }

  /// The tile that has these queries, or else the one that has been idle longest.
  QueryTile& tile_for(Range queries) {
    std::vector<QueryTile*>& tiles = shared_->by_last_use;
    auto found = std::ranges::find(tiles, queries, &QueryTile::queries);
    if (found == tiles.end()) found = tiles.begin();
    std::rotate(found, found + 1, tiles.end());
    return *tiles.back();
  }

  void begin(QueryTile& tile, const engine::Work& work) {
    tile.queries = search::rows_in(work.inputs[1]);
    tile.rows_seen = 0;
    tile.side.stored = work.inputs[1];
    prefilter_.prepare(work, tile.side, problem_.query_fault_offset);
    empty_lists(work.launcher, tile.lists, tile.queries.count * problem_.k);
  }

  [[nodiscard]] TopK top_k_of(const QueryTile& tile, const engine::Work& work) const {
    return {tile.lists, static_cast<unsigned>(problem_.k), search::rows_in(work.inputs[0]).first,
            problem_.zero_is_nearest};
  }

  /// Limits stand still during a scan, so scans start short and grow. The first rows bring so many
  /// neighbours that the filter would not pay.
  void search_step(QueryTile& tile, const engine::Work& work) {
    const size_t unfiltered_rows = round_up(8 * problem_.k, float64_tile_side);
    const TopK top_k = top_k_of(tile, work);
    tile.side.stored = work.inputs[1];  // each lane has them in a place of its own
    prefilter_.face(work, tile.side, rows_);
    Scan scan = Scan::of(problem_, work);
    const size_t rows = scan.rows.count;
    for (size_t done = 0; done < rows; done = scan.rows.end()) {
      const size_t seen = tile.rows_seen;
      const bool filters = seen >= unfiltered_rows;
      scan.rows = {done, std::min(filters ? 2 * seen : unfiltered_rows - seen, rows - done)};
      const size_t room = filters ? std::max(Prefilter::usual_room(scan),
                                             room_for(problem_.k * scan.rows.count / seen))
                                  : 0;
      size_t overflowed = prefilter_.filter(scan, room, top_k);
      // Queries that have come upon their own cluster now know better limits.
      if (filters && problem_.space.filter != Filter::none && 32 * overflowed > scan.queries.count)
        overflowed = prefilter_.filter(scan, room, top_k, true);
      prefilter_.measure_all(scan, overflowed, top_k);
      tile.rows_seen += scan.rows.count;
    }
    tile.has_gained = true;
  }

  TileResult take_result(QueryTile& tile) const {
    if (!std::exchange(tile.has_gained, false)) return {};
    TileResult tile_result{tile.queries, std::vector<Neighbour>(tile.queries.count * problem_.k)};
    stream_->download(tile_result.lists.data(), tile.lists,
                      tile_result.lists.size() * sizeof(Neighbour));
    return tile_result;
  }

  void emit(const TileResult& tile_result) {
    for (size_t i = 0; i < tile_result.lists.size(); ++i) {
      const auto [distance, index] = tile_result.lists[i];
      if (index != Neighbour::nobody)
        emitter_.add({tile_result.queries.first + i / problem_.k, distance, index});
    }
    emitter_.flush();
  }

  Problem problem_;
  Prefilter prefilter_;
  Side rows_;
  QueryTile own_tile_;
  std::shared_ptr<SharedTiles> shared_;
  search::Emitter emitter_;
  const gpu::Stream* stream_ = nullptr;  ///< once it has run
};

}  // namespace

KernelMaker nearest_kernels(const Problem& problem) {
  return [problem, shared = std::make_shared<SharedTiles>()](const engine::KernelSetup& setup) {
    return std::make_unique<NearestKernel>(problem, setup.scratch, shared);
  };
}

}  // namespace gpubatch::neighbours
