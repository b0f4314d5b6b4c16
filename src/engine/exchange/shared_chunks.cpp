#include "engine/exchange/shared_chunks.hpp"

#include <exception>
#include <optional>
#include <vector>

#include "engine/exchange/shared_elements.hpp"
#include "engine/exchange/tags.hpp"
#include "mpi/agreement.hpp"

namespace gpubatch::engine {
namespace {

using StoreSlab = std::function<void(const io::Slab&)>;

void send_slab(const mpi::Communicator& ranks, const io::Slab& slab) {
  std::vector<size_t> sizes;
  for (const std::string& chunk : slab.chunks) sizes.push_back(chunk.size());
  ranks.send_value(0, tags::slab, Range{slab.first_chunk, sizes.size()});
  ranks.send(0, tags::slab, std::as_bytes(std::span(sizes)));
  for (const std::string& chunk : slab.chunks)
    ranks.send(0, tags::slab, std::as_bytes(std::span(chunk)));
}

io::Slab receive_slab(const mpi::Communicator& ranks, size_t from) {
  const auto chunks = ranks.receive_value<Range>(from, tags::slab);
  std::vector<size_t> sizes(chunks.count);
  ranks.receive(from, tags::slab, std::as_writable_bytes(std::span(sizes)));
  io::Slab slab{chunks.first};
  for (const size_t size : sizes) {
    ranks.receive(from, tags::slab,
                  std::as_writable_bytes(std::span(slab.chunks.emplace_back(size, '\0'))));
  }
  return slab;
}

/// Collective. Only rank 0 has the array, and stores.
io::ElementFile::Counts encode_together(const mpi::Communicator& ranks, const Job& job,
                                        ThreadPool& threads, io::OutputArray* array,
                                        const io::ChunkPlan& plan, const StoreSlab& store) {
  SharedElements shared;
  shared.open(ranks, job, array);
  if (shared.has_distant_users) {
    mpi::on_root(ranks, [&] { shared.elements->file().sync(); });
    if (shared.file && job.placement.host_leader != 0) shared.file->forget_cache();
  }
  std::optional<io::ChunkEncoder> encoder;
  mpi::together(ranks, [&] {
    if (shared.elements != nullptr) encoder.emplace(*shared.elements, plan, threads);
  });
  std::vector<size_t> workers;
  const std::vector<char> can_work = ranks.all_gather_values<char>(encoder ? 1 : 0);
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    if (can_work[rank] != 0) workers.push_back(rank);
  }

  const Split rounds{{0, ranks.broadcast(encoder ? encoder->slabs() : 0)}, workers.size()};
  for (size_t round = 0; round < rounds.parts(); ++round) {
    const Range slabs = rounds[round];
    io::Slab slab;
    mpi::together(ranks, [&] {
      for (size_t i = 0; i < slabs.count; ++i) {
        if (workers[i] == ranks.rank()) slab = encoder.value().encode(slabs.first + i);
      }
    });
    for (size_t i = 0; i < slabs.count; ++i) {
      if (i > 0 && workers[i] == ranks.rank()) send_slab(ranks, slab);
      if (i > 0 && ranks.is_root()) slab = receive_slab(ranks, workers[i]);
      mpi::on_root(ranks, [&] { store(slab); });
    }
  }
  io::ElementFile::Counts all;
  for (const auto& own : ranks.all_gather_values(encoder ? encoder->counts() : all)) all += own;
  return all;
}

}  // namespace

void finish_with_ranks(const mpi::Communicator& ranks, const Job& job, ThreadPool& threads,
                       const std::function<void(const io::Encoding&)>& finish) {
  if (ranks.size() == 1) return mpi::on_root(ranks, [&] { finish({}); });
  std::exception_ptr failure;
  try {
    if (ranks.is_root()) {
      finish([&](io::OutputArray& array, const io::ChunkPlan& plan, const StoreSlab& store) {
        static_cast<void>(ranks.broadcast(io::pack_plan(plan)));
        return encode_together(ranks, job, threads, &array, plan, store);
      });
    }
  } catch (...) {
    failure = std::current_exception();
  }
  // The others wait here for plans, until rank 0 comes and has none.
  for (std::string plan; !(plan = ranks.broadcast(std::string())).empty();) {
    try {
      encode_together(ranks, job, threads, nullptr, io::unpack_plan(plan), {});
    } catch (const mpi::AgreedError&) {
      failure = std::current_exception();
    }
  }
  mpi::on_root(ranks, [&] {
    if (failure) std::rethrow_exception(failure);
  });
}

}  // namespace gpubatch::engine
