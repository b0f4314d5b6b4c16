#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace gpubatch {

/// XXH64. Checkpoints store it, so it must never change.
class Hasher {
 public:
  Hasher();
  ~Hasher();

  void add(std::span<const std::byte> bytes);
  void add(std::string_view text) { add(std::as_bytes(std::span(text))); }
  [[nodiscard]] std::uint64_t value() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

std::uint64_t hash_of(std::string_view text);

}  // namespace gpubatch
