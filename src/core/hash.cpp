#include "core/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/error.hpp"

namespace gpubatch {

struct Hasher::State {
  XXH64_state_t xxh{};
};

Hasher::Hasher() : state_(std::make_unique<State>()) {
  ensure(XXH64_reset(&state_->xxh, 0) == XXH_OK, "a hash does not start");
}

Hasher::~Hasher() = default;

void Hasher::add(std::span<const std::byte> bytes) {
  ensure(XXH64_update(&state_->xxh, bytes.data(), bytes.size()) == XXH_OK, "a hash fails");
}

std::uint64_t Hasher::value() const { return XXH64_digest(&state_->xxh); }

std::uint64_t hash_of(std::string_view text) { return XXH64(text.data(), text.size(), 0); }

}  // namespace gpubatch
