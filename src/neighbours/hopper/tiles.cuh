#pragma once

#include "neighbours/gpu/half_rows.cuh"
#include "neighbours/hopper/instructions.cuh"

// Products of queries and rows, a tile at a time. A block stays on its multiprocessor. One of its
// threads fetches slabs into a ring of stages, and two warp groups multiply them.
namespace gpubatch::neighbours::hopper {

inline constexpr unsigned tile_queries = 128;
inline constexpr unsigned tile_rows = 256;
inline constexpr unsigned group_threads = 128;
inline constexpr unsigned block_threads = 3 * group_threads;

/// Where a tile starts. Both are multiples of 8.
struct Corner {
  unsigned query;
  unsigned row;
};

class Ring {
 public:
  static constexpr unsigned stages = 4;
  static constexpr size_t alignment = 1024;

  /// Every thread of the block calls it, with shared_bytes of dynamic shared memory.
  __device__ static Ring& start() {
    extern __shared__ std::byte memory[];
    auto& ring = *reinterpret_cast<Ring*>(memory + (0 - shared_address(memory)) % alignment);
    if (threadIdx.x < stages) {
      ring.full_[threadIdx.x].start(1);
      ring.free_[threadIdx.x].start(2 * group_threads / gpu::warp_size);
    }
    __syncthreads();
    return ring;
  }

  /// How far one side has come.
  struct Place {
    unsigned slabs = 0;
    unsigned tiles = 0;

    [[nodiscard]] __device__ unsigned stage() const { return slabs % stages; }
    [[nodiscard]] __device__ unsigned parity() const { return slabs / stages % 2; }
  };

  /// `bounds` has 8 bytes for each row.
  __device__ void fetch(Place& place, const HalfRows& queries, const HalfRows& rows,
                        const void* bounds, Corner corner) {
    const auto slab_of = [](const HalfRows& from, unsigned slab, unsigned first) {
      return from.halves + (slab * from.capacity + first) * HalfRows::slab_columns;
    };
    for (unsigned slab = 0; slab < rows.slabs; ++slab, ++place.slabs) {
      Stage& stage = stages_[place.stage()];
      Barrier& full = full_[place.stage()];
      free_[place.stage()].wait(place.parity() ^ 1U);
      full.arrive_expecting(sizeof(Stage) + (slab == 0 ? sizeof(Bounds) : 0));
      if (slab == 0)
        full.fetch(bounds_[place.tiles % bound_sets],
                   static_cast<const std::uint64_t*>(bounds) + corner.row, sizeof(Bounds));
      full.fetch(stage.queries, slab_of(queries, slab, corner.query), sizeof(stage.queries));
      full.fetch(stage.rows, slab_of(rows, slab, corner.row), sizeof(stage.rows));
    }
    ++place.tiles;
  }

  /// Returns the bounds of the tile's rows, which last until the warp's next call.
  template <class Bound>
  __device__ const Bound* multiply(Place& place, unsigned slabs, Products& products) {
    const unsigned group = threadIdx.x / group_threads;
    const auto release_last = [&] {
      if (lane_number() == 0) free_[(place.slabs - 1) % stages].arrive();
    };
    __syncwarp();
    for (unsigned slab = 0; slab < slabs; ++slab, ++place.slabs) {
      const Stage& stage = stages_[place.stage()];
      full_[place.stage()].wait(place.parity());
      products.start_slab(stage.queries[group * tile_queries / 2], stage.rows, slab > 0);
      Products::wait_for_all_but_last();
      if (slab > 0) release_last();
    }
    products.wait();
    release_last();
    static_assert(sizeof(Bound) == 8);
    return reinterpret_cast<const Bound*>(bounds_[place.tiles++ % bound_sets]);
  }

 private:
  struct Stage {
    std::byte queries[tile_queries][HalfRows::slab_bytes];
    std::byte rows[tile_rows][HalfRows::slab_bytes];
  };
  using Bounds = std::uint64_t[tile_rows];
  /// More than the stages, since a tile's bounds are read after its last stage is given back.
  static constexpr unsigned bound_sets = 2 * stages;

  Stage stages_[stages];
  Bounds bounds_[bound_sets];
  Barrier full_[stages];
  Barrier free_[stages];
};

inline constexpr size_t shared_bytes = sizeof(Ring) + Ring::alignment;

/// The first of a multiplying thread's two queries, within a tile. The other is 8 further on.
__device__ inline unsigned own_query() {
  return threadIdx.x / gpu::warp_size * 16 + lane_number() / 4;
}

/// Within a tile, the row of a thread's product number `i` for one query, which is below 64.
__device__ inline unsigned own_row(unsigned i) { return i / 2 * 8 + lane_number() % 4 * 2 + i % 2; }

/// Runs `fetch(ring)` on one thread and `multiply(ring)` on the two warp groups.
template <class Fetch, class Multiply>
__device__ void share_out(const Fetch& fetch, const Multiply& multiply) {
  Ring& ring = Ring::start();
  if (threadIdx.x >= 2 * group_threads) {
    shrink_registers<40>();
    if (threadIdx.x == 2 * group_threads) fetch(ring);
  } else {
    grow_registers<232>();
    multiply(ring);
  }
}

/// With a block for each multiprocessor, or each of the `units` of work if those are fewer.
template <class Job>
void launch(void (*kernel)(Job), const gpu::Launcher& launcher, size_t units, const Job& job) {
  const int device = gpu::current_device();
  int multiprocessors = 0;
  gpu::check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device),
             "count multiprocessors");
  gpu::check(
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
      "reserve shared memory");
  kernel<<<static_cast<unsigned>(std::min<size_t>(units, multiprocessors)), block_threads,
           shared_bytes, launcher.stream->get()>>>(job);
  gpu::check(cudaGetLastError(), "launch the filter");
}

}  // namespace gpubatch::neighbours::hopper
