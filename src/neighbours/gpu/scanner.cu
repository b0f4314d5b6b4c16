// The searches whose hits go to the host: by a radius, and for a very large k.

#include <utility>

#include "neighbours/gpu/kernels.hpp"
#include "neighbours/gpu/prefilter.cuh"

namespace gpubatch::neighbours {
namespace {

/// Union-find that any number of threads may join in. It starts with all bits set.
struct Forest {
  static constexpr unsigned no_parent = ~0U;
  unsigned* parents;

  __device__ unsigned root_of(unsigned member) const {
    volatile unsigned* seen = parents;
    unsigned root = member;
    for (unsigned parent = seen[root]; parent != no_parent; parent = seen[root]) root = parent;
    if (root != member) seen[member] = root;
    return root;
  }

  /// False if they were connected already.
  __device__ bool join(unsigned a, unsigned b) const {
    while (true) {
      a = root_of(a);
      b = root_of(b);
      if (a == b) return false;
      if (atomicCAS(parents + max(a, b), no_parent, min(a, b)) == no_parent) return true;
    }
  }
};

/// Lists the pairs. For groups, only those that connect something new, so a crowd stays on the GPU.
struct Collector {
  static constexpr bool learns = false;

  const double* limits;
  Hit* hits;
  unsigned long long* count;
  size_t capacity;
  Forest forest;  ///< of the queries and then the rows; null unless for groups
  unsigned queries;

  __device__ double limit(size_t query) const { return limits[query]; }

  __device__ void take(size_t query, bool within, std::uint32_t row, double distance) const {
    if (!within || (forest.parents != nullptr && !forest.join(query, queries + row))) return;
    const size_t slot = atomicAdd(count, 1ULL);
    if (slot < capacity) hits[slot] = {static_cast<std::uint32_t>(query), row, distance};
  }
};

class GpuScanner final : public search::Scanner {
 public:
  GpuScanner(const Problem& problem, Arena& scratch)
      : query_bytes_(problem.query_bytes),
        members_(problem.mode == search::Mode::groups ? problem.tile_queries + problem.step_rows
                                                      : 0),
        query_fault_offset_(problem.query_fault_offset),
        prefilter_(problem.space, {problem.tile_queries, problem.step_rows, 512}, scratch),
        queries_{{scratch, problem.space.columns, problem.tile_queries}},
        rows_{{scratch, problem.space.columns, problem.step_rows}},
        limits_(scratch.take<double>(problem.tile_queries)),
        collector_{limits_,
                   scratch.take<Hit>(problem.hit_capacity),
                   scratch.take<unsigned long long>(1),
                   problem.hit_capacity,
                   {members_ > 0 ? scratch.take<unsigned>(members_) : nullptr},
                   static_cast<unsigned>(problem.tile_queries)} {}

  void load(const engine::Work& work) override {
    stream_ = work.launcher.stream;
    rows_.stored = work.inputs[0];
    prefilter_.prepare(work, rows_);
    const engine::Slice before = std::exchange(queries_.stored, work.inputs[1]);
    if (before != queries_.stored) prefilter_.prepare(work, queries_, query_fault_offset_);
    prefilter_.face(work, queries_, rows_);
  }

  void warm_up(const engine::Work& work) override {
    load(work);
    std::vector<Hit> hits;
    scan({{0, 1}, {0, std::min<size_t>(work.inputs[0].rows, 64)}}, std::vector{Scan::no_limit},
         hits);
    queries_.stored = {};
    has_overflowed_ = false;
  }

  bool scan(const Scan& scan, std::span<const double> limits, std::vector<Hit>& hits) override {
    // Only if they have changed: even a small copy queues behind the other lanes' input.
    if (!std::ranges::equal(limits, sent_limits_)) {
      sent_limits_.assign(limits.begin(), limits.end());
      stream_->copy(limits_, sent_limits_.data(), limits.size_bytes());
    }
    stream_->fill(collector_.count, 0, sizeof(*collector_.count));
    if (members_ > 0) stream_->fill(collector_.forest.parents, 0xff, members_ * sizeof(unsigned));

    unsigned long long count = 0;
    const auto fits = [&] {
      stream_->download(&count, collector_.count, sizeof(count));
      return count <= collector_.capacity;
    };
    const size_t overflowed = prefilter_.filter(scan, Prefilter::usual_room(scan), collector_);
    has_overflowed_ = has_overflowed_ || overflowed > 0;
    prefilter_.measure_all(scan, overflowed, collector_, fits);
    if (!fits()) return false;
    hits.resize(count);
    if (count > 0) stream_->download(hits.data(), collector_.hits, count * sizeof(Hit));
    return true;
  }

  [[nodiscard]] bool expects_copies() const override { return has_overflowed_; }

  [[nodiscard]] std::vector<char> fetch_queries() const override {
    std::vector<char> bytes(queries_.stored.rows * query_bytes_);
    stream_->download(bytes.data(), queries_.stored.data, bytes.size());
    return bytes;
  }

 private:
  size_t query_bytes_;
  size_t members_;
  size_t query_fault_offset_;
  Prefilter prefilter_;
  Side queries_;
  Side rows_;
  double* limits_;
  Collector collector_;

  const gpu::Stream* stream_ = nullptr;
  std::vector<double> sent_limits_;
  bool has_overflowed_ = false;
};

}  // namespace

KernelMaker gpu_kernels(const Problem& problem) {
  if (problem.mode == search::Mode::nearest && problem.k <= most_selected_on_gpu)
    return nearest_kernels(problem);
  return [problem](const engine::KernelSetup& setup) {
    return search::search_with(problem, std::make_unique<GpuScanner>(problem, setup.scratch));
  };
}

}  // namespace gpubatch::neighbours
