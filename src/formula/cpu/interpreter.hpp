#pragma once

#include "formula/program.hpp"

namespace gpubatch::formula {

/// Elements go through each instruction this many at a time, which keeps them in the first cache.
inline constexpr size_t block_elements = 512;

/// Calls `visit(first, count, index, stride)` for each run of a block in which `affine` rises
/// evenly. `first` counts within the block.
template <class Visit>
void for_each_run(const Affine& affine, Range block, const Visit& visit) {
  const Affine::Term inner = affine.terms.front();
  const bool has_one_outer = affine.terms.size() == 2;
  int64_t outer = 0;
  size_t along = inner.length == 0 ? block.first : block.first % inner.length;
  for (size_t done = 0; done < block.count; along = 0) {
    if (done > 0 && has_one_outer) {
      outer += affine.terms[1].stride;
    } else {
      outer = affine.offset;
      for (const Affine::Term& term : std::span(affine.terms).subspan(1)) {
        const size_t position = (block.first + done) / term.divisor;
        outer += term.stride *
                 static_cast<int64_t>(term.length == 0 ? position : position % term.length);
      }
    }
    const size_t count =
        inner.length == 0 ? block.count : std::min(inner.length - along, block.count - done);
    visit(done, count, outer + inner.stride * static_cast<int64_t>(along), inner.stride);
    done += count;
  }
}

/// Runs a stage's code on blocks of a step.
class Interpreter {
 public:
  Interpreter(const Program& program, const Stage& stage);

  [[nodiscard]] size_t words_needed() const { return registers_ * block_elements; }
  /// Before a step's blocks.
  void begin(Word* memory, std::span<const std::uintptr_t> addresses, const engine::Work& work);
  void run(Range block) const;
  /// What an instruction has given.
  [[nodiscard]] const Word* operator[](size_t instruction) const { return words_of(instruction); }

  template <class Stored>
  [[nodiscard]] Stored* element(size_t operand, int64_t index) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): element 0 may lie outside the buffer
    return reinterpret_cast<Stored*>(addresses_[operand] + wrapping(index) * sizeof(Stored));
  }
  void fail(size_t row, size_t check) const;

 private:
  [[nodiscard]] Word* words_of(size_t instruction) const {
    return memory_ + register_of_[instruction] * block_elements;
  }
  void load(const Instruction& instruction, Range block, Word* to) const;

  const Program& program_;
  const Stage& stage_;
  std::vector<size_t> register_of_;
  size_t registers_ = 0;
  Word* memory_ = nullptr;
  std::span<const std::uintptr_t> addresses_;
  const engine::Work* work_ = nullptr;
};

}  // namespace gpubatch::formula
