#include <algorithm>
#include <bit>
#include <cstring>

#include "algorithms/hamming/cpu_planes.hpp"
#include "algorithms/hamming/kernel.hpp"
#include "core/simd.hpp"

namespace gpubatch::hamming {
namespace {

/// With fewer, turning the codes into planes costs more than it saves.
constexpr size_t queries_for_planes = 8;

/// `Words` is 0 where it is known only at run time.
template <size_t Words = 0>
int distance_between(const std::uint64_t* a, const std::uint64_t* b, size_t words) {
  int distance = 0;
  for (size_t word = 0; word < (Words > 0 ? Words : words); ++word)
    distance += std::popcount(a[word] ^ b[word]);
  return distance;
}

class CpuScanner final : public Scanner {
 public:
  CpuScanner(const Problem& problem, Arena& scratch)
      : problem_(problem),
        words_(problem.words()),
        padded_codes_(scratch.take<std::uint64_t>(problem.padded_words(problem.step_rows))),
        padded_queries_(scratch.take<std::uint64_t>(problem.padded_words(problem.tile_queries))),
        planes_(words_, problem.gives_all ? 0 : problem.tile_queries, scratch) {}

  void load(const engine::Work& work) override {
    codes_ = as_words(work.inputs[0], padded_codes_);
    code_count_ = work.inputs[0].rows;
    if (static_cast<const engine::Slice&>(work.inputs[1]) != stored_queries_) {
      stored_queries_ = work.inputs[1];
      queries_ = as_words(stored_queries_, padded_queries_);
      if (!problem_.gives_all) planes_.set_queries(queries_, stored_queries_.rows);
    }
  }

  bool scan(const Scan& scan, std::span<const double> limits, std::vector<Hit>& hits) override {
    problem_.to_bits(limits, limits_);
    hits.clear();
    hits.reserve(problem_.hit_capacity);
    const bool few = problem_.popcount_only || scan.queries.count < queries_for_planes;
    const auto scan_group = !few          ? &CpuScanner::scan_by_planes
                            : words_ == 1 ? &CpuScanner::scan_by_popcount<1>
                            : words_ == 2 ? &CpuScanner::scan_by_popcount<2>
                            : words_ == 4 ? &CpuScanner::scan_by_popcount<4>
                                          : &CpuScanner::scan_by_popcount<0>;
    const Split groups{scan.rows, Planes::group_codes};
    for (size_t number = 0; number < groups.parts(); ++number) {
      Scan part = scan;
      part.rows = groups[number];
      while (part.queries.count > 0 && !scan.in_order(part.queries.end() - 1, part.rows.end() - 1))
        --part.queries.count;
      if (part.queries.count > 0 && !(this->*scan_group)(part, hits)) return false;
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

  // These three give false if the hits do not fit.

  bool add_hit(const Scan& scan, size_t query, size_t code, int distance,
               std::vector<Hit>& hits) const {
    if (!scan.in_order(query, code)) return true;
    if (hits.size() == problem_.hit_capacity) return false;
    hits.push_back({static_cast<std::uint32_t>(query), static_cast<std::uint32_t>(code),
                    static_cast<double>(distance)});
    return true;
  }

  template <size_t Words>
  bool scan_by_popcount(const Scan& scan, std::vector<Hit>& hits) {
    return vectorised([&, first = scan.rows.first, end = scan.rows.end(), codes = codes_,
                       words = Words > 0 ? Words : words_] {
      for (size_t query = scan.queries.first; query < scan.queries.end(); ++query) {
        const int limit = limits_[query];
        const std::uint64_t* wanted = queries_ + query * words;
        if (limit < 0) continue;
#pragma GCC unroll 4
        for (size_t code = first; code < end; ++code) {
          const int distance =
              distance_between<Words>(wanted, codes + code * (Words > 0 ? Words : words), words);
          if (distance > limit) [[likely]]
            continue;
          if (!add_hit(scan, query, code, distance, hits)) return false;
        }
      }
      return true;
    });
  }

  bool scan_by_planes(const Scan& scan, std::vector<Hit>& hits) {
    planes_.set_codes(codes_ + scan.rows.first * words_, scan.rows.count);
    const auto add_hits = [&](const Planes::Found& found) {
      for (size_t word = 0; word < found.codes.words.size(); ++word) {
        for (std::uint64_t marks = found.codes.words[word]; marks != 0; marks &= marks - 1) {
          const size_t code =
              scan.rows.first + 64 * word + static_cast<size_t>(std::countr_zero(marks));
          if (code >= scan.rows.end()) return true;
          const int distance =
              distance_between(queries_ + found.query * words_, codes_ + code * words_, words_);
          if (!add_hit(scan, found.query, code, distance, hits)) return false;
        }
      }
      return true;
    };
    for (size_t query = scan.queries.first; query < scan.queries.end(); ++query) {
      const Planes::Found found = planes_.find({query, scan.queries.end() - query}, limits_.data());
      query = found.query;
      if (!vectorised([&] { return add_hits(found); })) return false;
    }
    return true;
  }

  Problem problem_;
  size_t words_;
  std::uint64_t* padded_codes_;
  std::uint64_t* padded_queries_;
  Planes planes_;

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
