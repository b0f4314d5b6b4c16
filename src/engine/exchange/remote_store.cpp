#include "engine/exchange/remote_store.hpp"

#include <fmt/format.h>

#include "core/host_memory.hpp"
#include "mpi/backoff.hpp"
#include "mpi/session.hpp"

namespace gpubatch::engine {

struct StoreRequest {
  enum class Kind { read, write, append };
  Kind kind = Kind::read;
  int reply_tag = 0;
  size_t array = 0;  ///< an input, or an array of the pass
  Piece piece{};
  size_t bytes = 0;
};

namespace {

/// Followed by the error message, or else by what was read.
struct StoreReply {
  ExitStatus status = ExitStatus::done;
  size_t message_bytes = 0;
};

}  // namespace

RemoteStore::RemoteStore(const mpi::Communicator& ranks, InputReader* own_files, size_t piece_bytes)
    : ranks_(ranks), own_files_(own_files), piece_bytes_(piece_bytes) {}

void RemoteStore::read(size_t input, const Piece& piece, std::span<std::byte> to) {
  if (own_files_ != nullptr) return own_files_->read(input, piece, to);
  exchange({.kind = StoreRequest::Kind::read, .array = input, .piece = piece}, {}, to);
}

void RemoteStore::write(size_t array, const Piece& piece, std::span<const std::byte> from) {
  exchange({.kind = StoreRequest::Kind::write, .array = array, .piece = piece}, from, {});
}

void RemoteStore::append(std::span<const io::Match> matches) {
  const Split pieces{{0, matches.size()}, piece_bytes_ / sizeof(io::Match)};
  for (size_t i = 0; i < pieces.parts(); ++i) {
    exchange({.kind = StoreRequest::Kind::append},
             std::as_bytes(matches.subspan(pieces[i].first, pieces[i].count)), {});
  }
}

void RemoteStore::exchange(StoreRequest request, std::span<const std::byte> sent,
                           std::span<std::byte> received) {
  request.bytes = sent.size() + received.size();
  std::unique_lock lock(mutex_);
  if (free_tags_.empty()) free_tags_.push_back(unused_tag_++);
  ensure(unused_tag_ <= mpi::Communicator::max_tag, "too many requests are in flight");
  request.reply_tag = free_tags_.back();
  free_tags_.pop_back();
  lock.unlock();

  ranks_.send_value(0, tags::request, request);
  ranks_.send(0, request.reply_tag, sent);
  const auto reply = ranks_.receive_value<StoreReply>(0, request.reply_tag);
  if (reply.status != ExitStatus::done) {
    std::string message(reply.message_bytes, '\0');
    ranks_.receive(0, request.reply_tag, std::as_writable_bytes(std::span(message)));
    throw Error(message, reply.status);
  }
  ranks_.receive(0, request.reply_tag, received);

  lock.lock();
  free_tags_.push_back(request.reply_tag);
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
  if (request.kind != Kind::read) ranks_.receive(client, request.reply_tag, buffer);
  try {
    if (request.kind == Kind::read) files_.read(request.array, request.piece, buffer);
    if (request.kind == Kind::write) files_.write(request.array, request.piece, buffer);
    if (request.kind == Kind::append) {
      files_.append(
          {reinterpret_cast<const io::Match*>(buffer.data()), buffer.size() / sizeof(io::Match)});
    }
  } catch (...) {
    const Error error = to_error(std::current_exception());
    const std::string_view message = error.what();
    ranks_.send_value(client, request.reply_tag, StoreReply{error.status(), message.size()});
    ranks_.send(client, request.reply_tag, std::as_bytes(std::span(message)));
    return;
  }
  ranks_.send_value(client, request.reply_tag, StoreReply{});
  if (request.kind == Kind::read) ranks_.send(client, request.reply_tag, buffer);
}

}  // namespace gpubatch::engine
