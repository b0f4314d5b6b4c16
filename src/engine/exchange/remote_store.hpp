#pragma once

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/exchange/tags.hpp"
#include "engine/execute/store.hpp"
#include "engine/plan/budget.hpp"
#include "mpi/communicator.hpp"

// One rank's files, as the others reach them. A rank asks for each piece when it has room for
// it, so scattering needs no schedule, and one pipeline serves both distributions.
namespace gpubatch::engine {

struct StoreRequest;

class RemoteStore final : public Store {
 public:
  /// Those of `own_sources` that are not null are read here, and all else goes to the server.
  RemoteStore(const mpi::Communicator& ranks, std::vector<const io::Source*> own_sources,
              size_t piece_bytes, size_t server = 0);

  void read(size_t input, const Piece& piece, std::span<std::byte> to) override;
  void write(size_t array, const Piece& piece, std::span<const std::byte> from) override;
  void append(std::span<const io::Match> matches) override;
  void count_matches(size_t matches) override;

 private:
  void exchange(StoreRequest request, std::span<const std::byte> sent,
                std::span<std::byte> received);

  const mpi::Communicator& ranks_;
  std::vector<const io::Source*> own_sources_;
  size_t piece_bytes_;
  size_t server_;
  std::mutex mutex_;
  std::vector<int> free_tags_;
  int unused_tag_ = tags::first_free;
};

/// Answers RemoteStores from its own threads, for as long as it lives.
class StoreServer {
 public:
  StoreServer(const mpi::Communicator& ranks, Store& files, const Budget& budget);
  StoreServer(const StoreServer&) = delete;
  StoreServer& operator=(const StoreServer&) = delete;
  ~StoreServer() { stopping_ = true; }

 private:
  void serve();
  void answer(size_t client, const StoreRequest& request, std::span<std::byte> buffer);

  const mpi::Communicator& ranks_;
  Store& files_;
  size_t piece_bytes_;
  std::mutex listening_;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace gpubatch::engine
