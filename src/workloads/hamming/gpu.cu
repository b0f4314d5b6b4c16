#include <optional>

#include "workloads/hamming/gpu_scan.cuh"

namespace gpubatch::hamming {
namespace {

/// With fewer, the scan is bound by memory, and popcount is as quick.
constexpr size_t queries_for_tensor_cores = 8;

const std::uint64_t* as_words(const gpu::Launcher& launcher, const engine::Operand& stored,
                              size_t bytes, std::uint64_t* padded) {
  if (bytes % 8 == 0) return stored.as<std::uint64_t>();
  const auto* from = stored.as<std::uint8_t>();
  const size_t words = ceil_div(bytes, 8);
  gpu::for_each(launcher, stored.rows * words, [=] __device__(size_t i) {
    const size_t first = i % words * 8;
    std::uint64_t word = 0;
    for (size_t byte = 0; byte < 8 && first + byte < bytes; ++byte) {
      word |= std::uint64_t{from[i / words * bytes + first + byte]} << (8 * byte);
    }
    padded[i] = word;
  });
  return padded;
}

void fill_distances(const gpu::Launcher& launcher, Words words, size_t queries, size_t codes,
                    std::uint16_t* distances) {
  gpu::for_each(launcher, queries * codes, [=] __device__(size_t i) {
    distances[i] = static_cast<std::uint16_t>(words.distance(i / codes, i % codes));
  });
}

/// A block for each query finds its k-th smallest distance to the first `codes` codes, rounded up
/// to the top of its bin.
__global__ void __launch_bounds__(gpu::max_block_size)
    bound_kernel(Words words, size_t codes, size_t k, int* limits) {
  constexpr unsigned bins = 1025;
  __shared__ unsigned counts[bins];
  const unsigned bin_width = (words.per_code + 15) / 16;
  for (unsigned bin = threadIdx.x; bin < bins; bin += blockDim.x) counts[bin] = 0;
  __syncthreads();
  for (size_t code = threadIdx.x; code < codes; code += blockDim.x) {
    atomicAdd(&counts[words.distance(blockIdx.x, code) / bin_width], 1U);
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  unsigned bin = 0;
  for (size_t within = 0; within < k; ++bin) within += counts[bin];
  limits[blockIdx.x] = static_cast<int>(bin * bin_width - 1);
}

/// The count of hits and the first of them, which usually are all: one copy instead of two.
struct FirstHits {
  static constexpr size_t room = 512;
  unsigned long long count;
  Hit hits[room];
};

class GpuScanner final : public Scanner {
 public:
  GpuScanner(const Problem& problem, Arena& scratch)
      : problem_(problem),
        padded_codes_(scratch.take<std::uint64_t>(problem.padded_words(problem.step_rows))),
        padded_queries_(scratch.take<std::uint64_t>(problem.padded_words(problem.tile_queries))),
        limits_(scratch.take<int>(problem.tile_queries)),
        thresholds_(scratch.take<int>(round_up(problem.tile_queries, GpuScan::query_padding))),
        hit_count_(reinterpret_cast<unsigned long long*>(
            scratch.take<std::byte>(sizeof(FirstHits) + problem.hit_capacity * sizeof(Hit)))) {}

  void load(const engine::Work& work) override {
    launcher_ = work.launcher;
    stored_queries_ = work.inputs[1];
    code_count_ = work.inputs[0].rows;
    words_ = {as_words(launcher_, work.inputs[0], problem_.code_bytes, padded_codes_),
              as_words(launcher_, work.inputs[1], problem_.code_bytes, padded_queries_),
              static_cast<unsigned>(problem_.words())};
    if (!use_tensor_cores_) use_tensor_cores_ = !problem_.popcount_only && has_bit_tensor_cores();
  }

  void warm_up(const engine::Work& work) override {
    load(work);
    std::vector<double> limits(problem_.tile_queries);
    if (problem_.mode == Mode::nearest) bound_nearest(1, std::span(limits).first(1));
    limits.assign(limits.size(), Scan::closed);
    std::vector<Hit> hits;
    for (const size_t queries : {size_t{1}, limits.size()})
      scan({{0, queries}, {0, 1}}, limits, hits);
  }

  bool scan(const Scan& scan, std::span<const double> limits, std::vector<Hit>& hits) override {
    const gpu::Stream& stream = *launcher_.stream;
    // Only if they have changed: even a small copy queues behind the other lanes' input.
    problem_.to_bits(limits, wanted_limits_);
    if (wanted_limits_ != sent_limits_) {
      sent_limits_ = wanted_limits_;
      stream.copy(limits_, sent_limits_.data(), sent_limits_.size() * sizeof(int));
    }
    stream.fill(hit_count_, 0, sizeof(*hit_count_));
    const GpuScan on_gpu{scan,       words_,
                         limits_,    reinterpret_cast<Hit*>(hit_count_ + 1),
                         hit_count_, problem_.hit_capacity};
    if (*use_tensor_cores_ && scan.queries.count >= queries_for_tensor_cores) {
      scan_by_tensor_cores(launcher_, on_gpu, thresholds_);
    } else {
      scan_by_popcount(launcher_, on_gpu);
    }

    FirstHits first;
    stream.download(&first, hit_count_, sizeof(first));
    if (first.count > on_gpu.capacity) return false;
    hits.reserve(on_gpu.capacity);
    hits.assign(first.hits, first.hits + std::min<size_t>(first.count, FirstHits::room));
    if (first.count > FirstHits::room) {
      hits.resize(first.count);
      stream.download(hits.data(), on_gpu.hits, hits.size() * sizeof(Hit));
    }
    return true;
  }

  /// Spares the host most of the hits that it would take to learn these limits.
  void bound_nearest(size_t k, std::span<double> limits) override {
    const size_t sample = std::min(code_count_ / 8, 64 * kib);
    if (sample < k) return;
    bound_kernel<<<static_cast<unsigned>(limits.size()), launcher_.block_size, 0,
                   launcher_.stream->get()>>>(words_, sample, k, limits_);
    gpu::check(cudaGetLastError(), "launch the bound on neighbours");
    sent_limits_.resize(limits.size());
    launcher_.stream->download(sent_limits_.data(), limits_, limits.size() * sizeof(int));
    std::ranges::copy(sent_limits_, limits.begin());
  }

  void all_distances(std::uint16_t* distances) override {
    fill_distances(launcher_, words_, stored_queries_.rows, code_count_, distances);
  }

  [[nodiscard]] std::vector<char> fetch_queries() const override {
    std::vector<char> bytes(stored_queries_.rows * problem_.code_bytes);
    launcher_.stream->download(bytes.data(), stored_queries_.data, bytes.size());
    return bytes;
  }

 private:
  Problem problem_;
  std::uint64_t* padded_codes_;
  std::uint64_t* padded_queries_;
  int* limits_;
  int* thresholds_;
  unsigned long long* hit_count_;  ///< and after it, the hits
  std::vector<int> wanted_limits_;
  std::vector<int> sent_limits_;
  std::optional<bool> use_tensor_cores_;

  gpu::Launcher launcher_;
  engine::Operand stored_queries_{};
  size_t code_count_ = 0;
  Words words_{};
};

}  // namespace

std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  return kernel_with(problem, std::make_unique<GpuScanner>(problem, setup.scratch));
}

}  // namespace gpubatch::hamming
