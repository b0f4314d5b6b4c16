#pragma once

#include <cstdint>

// Hopper's asynchronous copies, barriers and tensor cores. They need the target sm_90a.
namespace gpubatch::neighbours::hopper {

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// In shared memory. A phase ends when its arrivals have come, and the bytes that they announced.
class Barrier {
 public:
  __device__ void start(unsigned arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                 "r"(arrivals));
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  __device__ void arrive_expecting(unsigned bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }

  /// For the end of the last phase of that parity.
  __device__ void wait(unsigned parity) {
    for (unsigned ended = 0; ended == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
          "  selp.u32 %0, 1, 0, p; }"
          : "=r"(ended)
          : "r"(shared_address(this)), "r"(parity)
          : "memory");
    }
  }

  /// Starts a copy from global memory, whose bytes count towards this phase.
  __device__ void fetch(void* to, const void* from, unsigned bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(to)),
        "l"(from), "r"(bytes), "r"(shared_address(this))
        : "memory");
  }

 private:
  std::uint64_t state_;
};

template <unsigned Registers>
__device__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <unsigned Registers>
__device__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

/// A warp group's 64 × 256 products. A thread has those of row lane / 4 of its warp's 16, and of
/// the row 8 further on: `values[4j + 2 × which row + i]` is of column 8j + 2 × (lane % 4) + i.
struct Products {
  float values[128];

  /// Starts to add, or with `add` false to put, the products of one slab of 64 float16 columns.
  __device__ void start_slab(const void* a, const void* b, bool add) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) start(describe(a) + 2 * i, describe(b) + 2 * i, add || i > 0);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  __device__ static void wait_for_all_but_last() {
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
  }

  __device__ void wait() {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    // Or the compiler might read them early.
#pragma unroll
    for (float& value : values) asm volatile("" : "+f"(value)::"memory");
  }

 private:
  /// Rows of 128 swizzled bytes, in groups of eight.
  __device__ static std::uint64_t describe(const void* tile) {
    constexpr std::uint64_t layout = 1ULL << 62 | (1024ULL / 16) << 32 | 1ULL << 16;
    return layout | (shared_address(tile) & 0x3ffffU) / 16;
  }

#define GPUBATCH_4(i) "+f"(values[i]), "+f"(values[i + 1]), "+f"(values[i + 2]), "+f"(values[i + 3])
#define GPUBATCH_16(i) GPUBATCH_4(i), GPUBATCH_4(i + 4), GPUBATCH_4(i + 8), GPUBATCH_4(i + 12)
#define GPUBATCH_64(i) GPUBATCH_16(i), GPUBATCH_16(i + 16), GPUBATCH_16(i + 32), GPUBATCH_16(i + 48)
  __device__ void start(std::uint64_t a, std::uint64_t b, bool add) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %130, 0;"
        "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
        "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
        "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
        "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
        "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
        "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
        "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
        "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, "
        "%111, "
        "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, "
        "%127"
        "}, %128, %129, p, 1, 1, 0, 0; }"
        : GPUBATCH_64(0), GPUBATCH_64(64)
        : "l"(a), "l"(b), "r"(static_cast<unsigned>(add)));
  }
#undef GPUBATCH_64
#undef GPUBATCH_16
#undef GPUBATCH_4
};

}  // namespace gpubatch::neighbours::hopper
