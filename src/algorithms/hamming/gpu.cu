#include <optional>

#include "algorithms/hamming/gpu_scan.cuh"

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

/// As many as the arguments of a launch have room for.
struct SomeLimits {
  static constexpr size_t room = 1000;
  int values[room];
};

__global__ void __launch_bounds__(gpu::max_block_size)
    store_kernel(SomeLimits limits, size_t count, int* to) {
  for (size_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = limits.values[i];
}

/// Even a small copy queues behind the other lanes' input, and the arguments of a launch do not.
void send_limits(const gpu::Launcher& launcher, std::span<const int> limits, int* to) {
  const Split parts{{0, limits.size()}, SomeLimits::room};
  if (parts.parts() > 10) return launcher.stream->copy(to, limits.data(), limits.size_bytes());
  for (size_t part = 0; part < parts.parts(); ++part) {
    const auto [first, count] = parts[part];
    SomeLimits some{};
    std::ranges::copy(limits.subspan(first, count), some.values);
    store_kernel<<<1, launcher.block_size, 0, launcher.stream->get()>>>(some, count, to + first);
    gpu::check(cudaGetLastError(), "send the limits");
  }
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
        bin_counts_(
            scratch.take<unsigned>(problem.k > 0 ? problem.tile_queries * bins_below_limit : 0)),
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
    const std::vector<double> limits(problem_.tile_queries, Scan::closed);
    std::vector<Hit> hits;
    for (const size_t queries : {size_t{1}, limits.size()})
      scan({{0, queries}, {0, 1}}, limits, hits);
    if (problem_.mode != Mode::nearest) return;
    const GpuScan one_pair = on_gpu({{0, 1}, {0, 1}});
    bound_by_sample(launcher_, one_pair, 1);
    bound_by_hits(launcher_, one_pair, 1, bin_counts_);
    sent_limits_.clear();
  }

  bool scan(const Scan& scan, std::span<const double> limits, std::vector<Hit>& hits) override {
    const gpu::Stream& stream = *launcher_.stream;
    problem_.to_bits(limits, wanted_limits_);
    if (wanted_limits_ != sent_limits_)
      send_limits(launcher_, sent_limits_ = wanted_limits_, limits_);
    const GpuScan launched = on_gpu(scan);
    launch(launched);

    FirstHits first;
    stream.download(&first, hit_count_, sizeof(first));
    if (first.count > launched.capacity) return false;
    hits.reserve(launched.capacity);
    hits.assign(first.hits, first.hits + std::min<size_t>(first.count, FirstHits::room));
    if (first.count > FirstHits::room) {
      hits.resize(first.count);
      stream.download(hits.data(), launched.hits, hits.size() * sizeof(Hit));
    }
    return true;
  }

  /// The limits from a few codes let through some hits among more, which give better limits.
  size_t bound_nearest(size_t k, std::span<double> limits) override {
    const size_t growth = std::min<size_t>(problem_.hit_capacity / (3 * k * limits.size()), 32);
    std::vector<size_t> samples{growth >= 4 ? code_count_ : std::min(code_count_ / 8, 64 * kib)};
    if (samples.back() < k) return 0;
    while (growth >= 4 && samples.back() > std::max(8 * kib, growth * k))
      samples.push_back(samples.back() / growth);

    const Range queries{0, limits.size()};
    bound_by_sample(launcher_, on_gpu({queries, {0, samples.back()}}), k);
    for (auto sample = samples.rbegin() + 1; sample != samples.rend(); ++sample) {
      const GpuScan scan = on_gpu({queries, {0, *sample}});
      launch(scan);
      bound_by_hits(launcher_, scan, k, bin_counts_);
    }
    sent_limits_.resize(limits.size());
    launcher_.stream->download(sent_limits_.data(), limits_, limits.size() * sizeof(int));
    std::ranges::copy(sent_limits_, limits.begin());
    return samples.front();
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
  [[nodiscard]] GpuScan on_gpu(const Scan& scan) const {
    return {scan,       words_,
            limits_,    reinterpret_cast<Hit*>(hit_count_ + 1),
            hit_count_, problem_.hit_capacity};
  }

  void launch(const GpuScan& scan) const {
    launcher_.stream->fill(hit_count_, 0, sizeof(*hit_count_));
    if (*use_tensor_cores_ && scan.queries.count >= queries_for_tensor_cores) {
      scan_by_tensor_cores(launcher_, scan, thresholds_);
    } else {
      scan_by_popcount(launcher_, scan);
    }
  }

  Problem problem_;
  std::uint64_t* padded_codes_;
  std::uint64_t* padded_queries_;
  int* limits_;
  int* thresholds_;
  unsigned* bin_counts_;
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
