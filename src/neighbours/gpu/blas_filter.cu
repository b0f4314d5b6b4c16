#include "gpu/blas.hpp"
#include "neighbours/gpu/filter.cuh"

namespace gpubatch::neighbours {
namespace {

constexpr unsigned sift_block_size = 256;
using Products = gpu::Packet<float>;

/// A thread takes one packet of a query's products.
__global__ void __launch_bounds__(sift_block_size)
    sift_kernel(FilterJob job, Range rows, const Products* products, unsigned packets) {
  const size_t number = gpu::thread_number();
  if (number >= job.scan.queries.count * packets) return;
  const size_t query = job.scan.queries.first + static_cast<unsigned>(number) / packets;
  const size_t first = rows.first + static_cast<unsigned>(number) % packets * Products::size;
  const QueryBound bound = job.query_bounds[query];
  if (bound.is_closed()) return;
  const Products packet = products[number];
#pragma unroll
  for (unsigned i = 0; i < Products::size; ++i) {
    const size_t row = first + i;
    if (!passes(packet.elements[i], bound, job.rows.bounds[row], job.error) || row >= rows.end() ||
        !job.scan.wants(query, row)) {
      continue;
    }
    const unsigned slot = atomicAdd(job.candidates.counts + query, 1U);
    if (slot >= job.candidates.room) return;
    job.candidates.of(query)[slot] = static_cast<std::uint32_t>(row);
  }
}

}  // namespace

void filter_by_blas(const engine::Work& work, const FilterJob& job, std::span<float> products) {
  const Range queries = job.scan.queries;
  const size_t depth = size_t{job.rows.slabs} * HalfRows::slab_columns;
  const Split parts{job.scan.rows, products.size() / queries.count / 8 * 8};
  for (size_t part = 0; part < parts.parts(); ++part) {
    const Range rows = parts[part];
    if (!job.scan.in_order(queries.first, rows.end() - 1)) continue;
    const size_t width = round_up(rows.count, 8);  // or cuBLAS would not use the tensor cores
    gpu::product_of_rows(work.cublas(), DType::float16, job.queries.halves + queries.first * depth,
                         queries.count, job.rows.halves + rows.first * depth, width, depth,
                         products.data(), width);
    const auto packets = static_cast<unsigned>(width / Products::size);
    sift_kernel<<<gpu::blocks_for(queries.count * packets, sift_block_size), sift_block_size, 0,
                  work.launcher.stream->get()>>>(
        job, rows, reinterpret_cast<const Products*>(products.data()), packets);
    gpu::check(cudaGetLastError(), "launch the filter");
  }
}

}  // namespace gpubatch::neighbours
