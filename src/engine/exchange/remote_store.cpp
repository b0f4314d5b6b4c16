#include "engine/exchange/remote_store.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/host_memory.hpp"
#include "mpi/backoff.hpp"
#include "mpi/session.hpp"

namespace gpubatch::engine {

struct StoreRequest {
  enum class Kind { read, write, append, count };
  Kind kind = Kind::read;
  int tag = 0;       ///< of what is sent with it
  size_t array = 0;  ///< an input, or an array of the pass
  Piece piece{};
  size_t bytes = 0;
  size_t matches = 0;

  /// Another, since two ranks may serve each other.
  [[nodiscard]] int reply_tag() const { return tag + 1; }
};

namespace {

/// Followed by the error message, or else by what was read.
struct StoreReply {
  ExitStatus status = ExitStatus::done;
  size_t message_bytes = 0;
};

template <class Byte, class Send>
void for_each_message(const Piece& piece, std::span<Byte> bytes, size_t most_bytes,
                      const Send& send) {
  if (bytes.empty()) return;
  const size_t size = bytes.size() / piece.positions.count;
  const Split parts{piece.positions, most_bytes / size};
  for (size_t i = 0; i < parts.parts(); ++i)
    send(Piece{piece.slice, parts[i]},
         bytes.subspan(i * parts.part_size * size, parts[i].count * size));
}

}  // namespace

RemoteStore::RemoteStore(const mpi::Communicator& ranks, std::vector<const io::Source*> own_sources,
                         size_t piece_bytes, size_t server)
    : ranks_(ranks),
      own_sources_(std::move(own_sources)),
      piece_bytes_(piece_bytes),
      server_(server) {}

void RemoteStore::read(size_t input, const Piece& piece, std::span<std::byte> to) {
  if (input < own_sources_.size() && own_sources_[input] != nullptr)
    return read_piece(*own_sources_[input], piece, to);
  for_each_message(piece, to, piece_bytes_, [&](const Piece& part, std::span<std::byte> bytes) {
    exchange({.kind = StoreRequest::Kind::read, .array = input, .piece = part}, {}, bytes);
  });
}

void RemoteStore::write(size_t array, const Piece& piece, std::span<const std::byte> from) {
  for_each_message(piece, from, piece_bytes_, [&](const Piece& part, auto bytes) {
    exchange({.kind = StoreRequest::Kind::write, .array = array, .piece = part}, bytes, {});
  });
}

void RemoteStore::append(std::span<const io::Match> matches) {
  const Split pieces{{0, matches.size()}, piece_bytes_ / sizeof(io::Match)};
  for (size_t i = 0; i < pieces.parts(); ++i) {
    exchange({.kind = StoreRequest::Kind::append},
             std::as_bytes(matches.subspan(pieces[i].first, pieces[i].count)), {});
  }
}

void RemoteStore::count_matches(size_t matches) {
  exchange({.kind = StoreRequest::Kind::count, .matches = matches}, {}, {});
}

void RemoteStore::exchange(StoreRequest request, std::span<const std::byte> sent,
                           std::span<std::byte> received) {
  request.bytes = sent.size() + received.size();
  std::unique_lock lock(mutex_);
  if (free_tags_.empty()) free_tags_.push_back(std::exchange(unused_tag_, unused_tag_ + 2));
  ensure(unused_tag_ <= mpi::Communicator::max_tag, "too many requests are in flight");
  request.tag = free_tags_.back();
  free_tags_.pop_back();
  lock.unlock();

  ranks_.send_value(server_, tags::request, request);
  ranks_.send(server_, request.tag, sent);
  const auto reply = ranks_.receive_value<StoreReply>(server_, request.reply_tag());
  if (reply.status != ExitStatus::done) {
    std::string message(reply.message_bytes, '\0');
    ranks_.receive(server_, request.reply_tag(), std::as_writable_bytes(std::span(message)));
    throw Error(message, reply.status);
  }
  ranks_.receive(server_, request.reply_tag(), received);

  lock.lock();
  free_tags_.push_back(request.tag);
}

StoreServer::StoreServer(const mpi::Communicator& ranks, Store& files, const Budget& budget)
    : ranks_(ranks), files_(files), piece_bytes_(budget.piece_bytes) {
  for (size_t i = 0; i < budget.servers; ++i) {
    threads_.emplace_back([this] {
      try {
        serve();
      } catch (...) {  // A client is waiting for an answer that can no longer come.
        print_message(fmt::format("gpubatch: {}\n", to_error(std::current_exception()).what()));
        mpi::abort_job(ExitStatus::failed);
      }
    });
  }
}

void StoreServer::serve() {
  const HostBuffer buffer(piece_bytes_);
  while (true) {
    std::unique_lock turn(listening_);
    std::optional<size_t> client;
    for (const mpi::Backoff backoff; !(client = ranks_.probe(tags::request)); backoff.pause()) {
      if (stopping_) return;
    }
    const auto request = ranks_.receive_value<StoreRequest>(*client, tags::request);
    turn.unlock();
    ensure(request.bytes <= piece_bytes_, "a request is larger than a piece");
    answer(*client, request, {buffer.data(), request.bytes});
  }
}

void StoreServer::answer(size_t client, const StoreRequest& request, std::span<std::byte> buffer) {
  using Kind = StoreRequest::Kind;
  if (request.kind != Kind::read) ranks_.receive(client, request.tag, buffer);
  try {
    if (request.kind == Kind::read) files_.read(request.array, request.piece, buffer);
    if (request.kind == Kind::write) files_.write(request.array, request.piece, buffer);
    if (request.kind == Kind::count) files_.count_matches(request.matches);
    if (request.kind == Kind::append) {
      files_.append(
          {reinterpret_cast<const io::Match*>(buffer.data()), buffer.size() / sizeof(io::Match)});
    }
  } catch (...) {
    const Error error = to_error(std::current_exception());
    const std::string_view message = error.what();
    ranks_.send_value(client, request.reply_tag(), StoreReply{error.status(), message.size()});
    ranks_.send(client, request.reply_tag(), std::as_bytes(std::span(message)));
    return;
  }
  ranks_.send_value(client, request.reply_tag(), StoreReply{});
  if (request.kind == Kind::read) ranks_.send(client, request.reply_tag(), buffer);
}

}  // namespace gpubatch::engine
