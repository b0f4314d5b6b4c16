#include <algorithm>
#include <bit>
#include <cstring>

#include "gpubatch/detail/simd.hpp"
#include "workloads/hamming/cpu_filters.hpp"
#include "workloads/hamming/hamming.hpp"

namespace gpubatch::hamming {
namespace {

/// With fewer, arranging the codes costs more than it saves.
constexpr size_t queries_for_vectors = 16;

unsigned distance_between(const std::uint64_t* a, const std::uint64_t* b, size_t words) {
  int distance = 0;
  for (size_t word = 0; word < words; ++word) distance += std::popcount(a[word] ^ b[word]);
  return static_cast<unsigned>(distance);
}

size_t lowest_bit(Uint128 bits) {
  const auto low = static_cast<std::uint64_t>(bits);
  return static_cast<size_t>(low != 0
                                 ? std::countr_zero(low)
                                 : 64 + std::countr_zero(static_cast<std::uint64_t>(bits >> 64U)));
}

class CpuScanner final : public Scanner {
 public:
  CpuScanner(const Problem& problem, Arena& scratch)
      : problem_(problem),
        words_(problem.words()),
        padded_codes_(scratch.take<std::uint64_t>(problem.padded_words(problem.step_rows))),
        padded_queries_(scratch.take<std::uint64_t>(problem.padded_words(problem.tile_queries))),
        group_(scratch.take<std::byte>(2 * group_codes * words_ * sizeof(std::uint64_t))) {}

  void load(const engine::Work& work) override {
    codes_ = as_words(work.inputs[0], padded_codes_);
    code_count_ = work.inputs[0].rows;
    if (static_cast<const engine::Slice&>(work.inputs[1]) != stored_queries_) {
      stored_queries_ = work.inputs[1];
      queries_ = as_words(stored_queries_, padded_queries_);
    }
  }

  bool scan(const Scan& scan, std::span<const double> limits, std::vector<Hit>& hits) override {
    const bool few = problem_.popcount_only || scan.queries.count < queries_for_vectors;
    const Filter filter = few ? scalar_filter(words_) : widest_filter(words_);
    problem_.to_bits(limits, limits_);
    hits.clear();
    hits.reserve(problem_.hit_capacity);
    const Split groups{scan.rows, group_codes};
    for (size_t number = 0; number < groups.parts(); ++number) {
      const Range group = groups[number];
      const std::uint64_t* codes = codes_ + group.first * words_;
      if (filter.arrange != nullptr) filter.arrange(codes, group.count, words_, group_);
      const std::byte* arranged =
          filter.arrange != nullptr ? group_ : reinterpret_cast<const std::byte*>(codes);

      for (size_t query = scan.queries.first;
           query < scan.queries.end() && scan.in_order(query, group.end() - 1); ++query) {
        const int limit = limits_[query];
        if (limit < 0) continue;
        const Uint128 candidates =
            filter.candidates(arranged, group.count, queries_ + query * words_, words_, limit);
        if (candidates != 0 && !confirm(scan, query, group, candidates, limit, hits)) return false;
      }
    }
    return true;
  }

  void all_distances(std::uint16_t* distances) override {
    vectorised([&] {
      for (size_t query = 0; query < stored_queries_.rows; ++query) {
        for (size_t code = 0; code < code_count_; ++code) {
          *distances++ = static_cast<std::uint16_t>(
              distance_between(queries_ + query * words_, codes_ + code * words_, words_));
        }
      }
    });
  }

  [[nodiscard]] std::vector<char> fetch_queries() const override {
    const char* bytes = stored_queries_.as<char>();
    return {bytes, bytes + stored_queries_.rows * problem_.code_bytes};
  }

 private:
  const std::uint64_t* as_words(const engine::Operand& stored, std::uint64_t* padded) const {
    const size_t bytes = problem_.code_bytes;
    const size_t words = words_;
    if (bytes % 8 == 0) return stored.as<std::uint64_t>();
    // Whole words are quicker to copy; the surplus is masked off. The last codes have none to
    // spare.
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - bytes % 8 * 8);
    const size_t quick = stored.rows - std::min<size_t>(stored.rows, 8);
    const std::byte* from = stored.data;
    for (size_t code = 0; code < quick; ++code, from += bytes) {
      std::uint64_t word = 0;
      std::memcpy(&word, from + 8 * (words - 1), 8);
      if (words > 1) std::memcpy(padded + code * words, from, 8 * (words - 1));
      padded[(code + 1) * words - 1] = word & mask;
    }
    for (size_t code = quick; code < stored.rows; ++code, from += bytes) {
      padded[(code + 1) * words - 1] = 0;
      std::memcpy(padded + code * words, from, bytes);
    }
    return padded;
  }

  /// False if the hits do not fit.
  bool confirm(const Scan& scan, size_t query, Range group, Uint128 candidates, int limit,
               std::vector<Hit>& hits) const {
    return vectorised([&] {
      const size_t capacity = problem_.hit_capacity;
      for (; candidates != 0; candidates &= candidates - 1) {
        const size_t code = group.first + lowest_bit(candidates);
        if (code >= group.end()) break;
        const unsigned distance =
            distance_between(queries_ + query * words_, codes_ + code * words_, words_);
        if (static_cast<int>(distance) > limit || !scan.in_order(query, code)) continue;
        if (hits.size() == capacity) return false;
        hits.push_back({static_cast<std::uint32_t>(query), static_cast<std::uint32_t>(code),
                        static_cast<double>(distance)});
      }
      return true;
    });
  }

  Problem problem_;
  size_t words_;
  std::uint64_t* padded_codes_;
  std::uint64_t* padded_queries_;
  std::byte* group_;

  engine::Operand stored_queries_{};
  const std::uint64_t* queries_ = nullptr;
  const std::uint64_t* codes_ = nullptr;
  size_t code_count_ = 0;
  std::vector<int> limits_;
};

}  // namespace

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  return kernel_with(problem, std::make_unique<CpuScanner>(problem, setup.scratch));
}

}  // namespace gpubatch::hamming
