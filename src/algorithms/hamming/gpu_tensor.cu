// The scan on tensor cores. One 1-bit mma gives popc(c & q) for 16 codes and 8 queries over 256
// bits. As distance = popc(c) + popc(q) - 2 popc(c & q), a pair within the limit has
//
//     popc(c & q) - floor(popc(c) / 2)  >=  ceil((popc(q) - limit) / 2).
//
// The accumulator starts at the code's term, and a warp compares only the largest of its results
// with the query's. A miss thus costs half an instruction; the rare candidate is checked exactly.

#include <climits>

#include "algorithms/hamming/gpu_scan.cuh"

namespace gpubatch::hamming {
namespace {

constexpr unsigned tile_codes = 16;
constexpr unsigned tile_queries = 8;
constexpr unsigned slab_words = 4;
constexpr unsigned most_threads = 256;
constexpr unsigned whole_warp = ~0U;

/// A warp's tiles. Codes of one slab stay in registers; longer ones are loaded again for each
/// slab, and squarer tiles make that half as often.
template <bool OneSlab>
struct WarpShape {
  static constexpr unsigned code_tiles = OneSlab ? 8 : 4;
  static constexpr unsigned query_tiles = OneSlab ? 1 : 4;
  static constexpr unsigned codes = code_tiles * tile_codes;
};

/// Lane 4r + w holds word w of codes r and r + 8, and of query r. It gets the sums of those codes
/// with queries 2w and 2w + 1. Any order of bits will do, so long as both sides use the same.
__device__ void multiply(int (&sums)[4], const uint2 (&codes)[2], uint2 query) {
#if __CUDA_ARCH__ >= 800 && __CUDA_ARCH__ <= 900
  asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(codes[0].x), "r"(codes[1].x), "r"(codes[0].y), "r"(codes[1].y), "r"(query.x),
        "r"(query.y));
#else
  (void)sums, (void)codes, (void)query;
  __trap();
#endif
}

/// Zero outside the array.
__device__ uint2 word_of(const std::uint64_t* array, unsigned row, unsigned rows, unsigned word,
                         unsigned words) {
  return row < rows && word < words
             ? __ldg(reinterpret_cast<const uint2*>(array) + size_t{row} * words + word)
             : uint2{};
}

template <bool OneSlab>
__global__ void __launch_bounds__(most_threads, OneSlab ? 2 : 1)
    tensor_kernel(GpuScan scan, const int* all_thresholds) {
  using Warp = WarpShape<OneSlab>;
  const unsigned row = threadIdx.x % 32 / 4;
  const unsigned word = threadIdx.x % 4;
  const unsigned words = scan.words.per_code;
  const size_t first_code = scan.rows.first + gpu::thread_number() / 32 * Warp::codes;
  const Range queries = scan.queries_of_block();
  if (first_code >= scan.rows.end() || !scan.in_order(queries.first, first_code + Warp::codes - 1))
    return;

  const auto code_count = static_cast<unsigned>(scan.rows.end() - first_code);
  const auto query_count = static_cast<unsigned>(queries.count);
  const std::uint64_t* code_words = scan.words.codes + first_code * words;
  const std::uint64_t* query_words = scan.words.queries + queries.first * words;
  const auto* thresholds =
      reinterpret_cast<const int2*>(all_thresholds + (queries.first - scan.queries.first)) + word;
  const auto own_code = [&](unsigned tile, unsigned half) {
    return tile * tile_codes + half * 8 + row;
  };

  uint2 codes[Warp::code_tiles][2];
  int starts[Warp::code_tiles][4];
#pragma unroll
  for (unsigned i = 0; i < 2 * Warp::code_tiles; ++i) {
    const unsigned code = own_code(i / 2, i % 2);
    int ones = 0;
    for (unsigned slab = 0; slab < (OneSlab ? 1 : words); slab += slab_words) {
      const uint2 bits = codes[i / 2][i % 2] =
          word_of(code_words, code, code_count, slab + word, words);
      ones += __popc(bits.x) + __popc(bits.y);
    }
    ones += __shfl_xor_sync(whole_warp, ones, 1);
    // Twice over, by different lanes. Seeing one value, the compiler would copy it for every mma.
#pragma unroll
    for (unsigned copy = 0; copy < 2; ++copy) {
      const int all_ones = ones + __shfl_xor_sync(whole_warp, ones, OneSlab ? 2 + copy : 2);
      starts[i / 2][i % 2 * 2 + copy] = code < code_count ? -(all_ones / 2) : INT_MIN / 2;
    }
  }

  // Any word will do past a query's end, where codes are zero, or past the last query, whose
  // threshold cannot be met.
  const auto query_word = [&, last = query_count * words - 1](unsigned index) {
    return __ldg(reinterpret_cast<const uint2*>(query_words) + min(index, last));
  };
  unsigned next_index = row * words + word;
  uint2 next_query = query_word(next_index);
  for (unsigned first = 0; first < query_count; first += Warp::query_tiles * tile_queries) {
    int2 wanted[Warp::query_tiles];
    int sums[Warp::query_tiles][Warp::code_tiles][4];
#pragma unroll
    for (unsigned q = 0; q < Warp::query_tiles; ++q) {
      wanted[q] = __ldg(thresholds);
      thresholds += tile_queries / 2;
#pragma unroll
      for (unsigned i = 0; i < 4 * Warp::code_tiles; ++i)
        sums[q][i / 4][i % 4] = starts[i / 4][i % 4];
    }

    if constexpr (OneSlab) {
      const uint2 query = next_query;
      next_query = query_word(next_index += tile_queries * words);
#pragma unroll
      for (unsigned c = 0; c < Warp::code_tiles; ++c) multiply(sums[0][c], codes[c], query);
    } else {
      for (unsigned slab = 0; slab < words; slab += slab_words) {
#pragma unroll
        for (unsigned i = 0; i < 2 * Warp::code_tiles; ++i) {
          codes[i / 2][i % 2] =
              word_of(code_words, own_code(i / 2, i % 2), code_count, slab + word, words);
        }
#pragma unroll
        for (unsigned q = 0; q < Warp::query_tiles; ++q) {
          const uint2 query = query_word((first + q * tile_queries + row) * words + slab + word);
#pragma unroll
          for (unsigned c = 0; c < Warp::code_tiles; ++c) multiply(sums[q][c], codes[c], query);
        }
      }
    }

#pragma unroll
    for (unsigned q = 0; q < Warp::query_tiles; ++q) {
      int2 best{INT_MIN, INT_MIN};
#pragma unroll
      for (const auto& sum : sums[q]) {
        best = {__vimax3_s32(best.x, sum[0], sum[2]), __vimax3_s32(best.y, sum[1], sum[3])};
      }
      if (!__any_sync(whole_warp, best.x >= wanted[q].x || best.y >= wanted[q].y)) continue;

      unsigned candidates = 0;
#pragma unroll
      for (unsigned i = 0; i < 4 * Warp::code_tiles; ++i) {
        if (sums[q][i / 4][i % 4] >= (i % 2 == 0 ? wanted[q].x : wanted[q].y))
          candidates |= 1U << i;
      }
      bool fits = true;
      for (; candidates != 0 && fits; candidates &= candidates - 1) {
        const unsigned i = __ffs(static_cast<int>(candidates)) - 1;
        const size_t query = queries.first + first + q * tile_queries + 2 * word + i % 2;
        const size_t code = first_code + own_code(i / 4, i % 4 / 2);
        const int distance = scan.words.distance(query, code);
        if (distance <= scan.limits[query]) fits = scan.add_hit(query, code, distance);
      }
      if (!__all_sync(whole_warp, fits)) return;
    }
  }
}

void set_thresholds(const gpu::Launcher& launcher, const GpuScan& scan, int* thresholds) {
  gpu::for_each(launcher, round_up(scan.queries.count, GpuScan::query_padding),
                [=] __device__(size_t i) {
                  const size_t query = scan.queries.first + i;
                  thresholds[i] = INT_MAX;
                  if (i >= scan.queries.count || scan.limits[query] < 0) return;
                  int ones = 0;
                  for (unsigned word = 0; word < scan.words.per_code; ++word) {
                    ones += __popcll(scan.words.queries[query * scan.words.per_code + word]);
                  }
                  thresholds[i] = (ones - scan.limits[query] + 1) >> 1;
                });
}

template <bool OneSlab>
void launch(const gpu::Launcher& launcher, GpuScan scan, const int* thresholds) {
  const auto warps =
      static_cast<unsigned>(ceil_div(std::min(launcher.block_size, most_threads), 32));
  const dim3 grid = scan.choose_grid(warps * WarpShape<OneSlab>::codes);
  tensor_kernel<OneSlab><<<grid, 32 * warps, 0, launcher.stream->get()>>>(scan, thresholds);
  gpu::check(cudaGetLastError(), "launch the tensor core scan");
}

}  // namespace

bool has_bit_tensor_cores() {
  gpu::current_device();
  cudaFuncAttributes kernel{};
  gpu::check(cudaFuncGetAttributes(&kernel, tensor_kernel<true>), "load the tensor core scan");
  return kernel.ptxVersion >= 80 && kernel.binaryVersion <= 90;
}

void scan_by_tensor_cores(const gpu::Launcher& launcher, const GpuScan& scan, int* thresholds) {
  set_thresholds(launcher, scan, thresholds);
  (scan.words.per_code <= slab_words ? launch<true> : launch<false>)(launcher, scan, thresholds);
}

}  // namespace gpubatch::hamming
