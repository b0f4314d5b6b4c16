#pragma once

#include <vector>

#include "engine/model/kernel.hpp"

namespace gpubatch::search {

/// Sends matches to the pass's sink, many at a time.
class Emitter {
 public:
  static constexpr size_t batch_size = 8 * kib;

  /// The sink is the same for every step, and outlasts them.
  void connect(const engine::Work& work) {
    if (!emit_) emit_ = work.emit;
  }

  void add(const io::Match& match) {
    batch_.push_back(match);
    if (batch_.size() == batch_size) flush();
  }

  void flush() {
    if (!batch_.empty()) emit_(batch_);
    batch_.clear();
  }

 private:
  std::function<void(std::span<const io::Match>)> emit_;
  std::vector<io::Match> batch_;
};

}  // namespace gpubatch::search
