#include "formula/cpu/interpreter.hpp"

#include <algorithm>

#include "core/simd.hpp"
#include "formula/cpu/vector_math.hpp"

namespace gpubatch::formula {
namespace {

template <class Stored>
Word widened(Stored element) {
  if constexpr (is_float_type<Stored>) {
    return as<Word>(static_cast<double>(value_of(element)));
  } else {
    return static_cast<Word>(
        value_of(element));  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
  }
}

}  // namespace

Interpreter::Interpreter(const Program& program, const Stage& stage)
    : program_(program), stage_(stage) {
  const std::vector<Instruction>& code = stage.code;
  std::vector<size_t> last_use(code.size());
  for (size_t i = 0; i < code.size(); ++i) {
    for (size_t j = 0; j < code[i].argument_count(); ++j) last_use[code[i].arguments[j]] = i;
  }
  for (const Stage::Result& result : stage.results) {
    if (!code.empty()) last_use[result.value] = last_use[result.second] = code.size();
  }
  // A constant is filled in once, so its register is its own.
  std::vector<size_t> free;
  for (size_t i = 0; i < code.size(); ++i) {
    const bool needs_new = free.empty() || code[i].kind == Instruction::Kind::constant;
    register_of_.push_back(needs_new ? registers_++ : free.back());
    if (!needs_new) free.pop_back();
    for (size_t j = 0; j < code[i].argument_count(); ++j) {
      const size_t argument = code[i].arguments[j];
      if (last_use[argument] != i || code[argument].kind == Instruction::Kind::constant) continue;
      free.push_back(register_of_[argument]);
      last_use[argument] = 0;
    }
  }
}

void Interpreter::begin(Word* memory, std::span<const std::uintptr_t> addresses,
                        const engine::Work& work) {
  memory_ = memory;
  addresses_ = addresses;
  work_ = &work;
  for (size_t i = 0; i < stage_.code.size(); ++i) {
    if (stage_.code[i].kind == Instruction::Kind::constant)
      std::fill_n(words_of(i), block_elements, stage_.code[i].word);
  }
}

void Interpreter::fail(size_t row, size_t check) const {
  *work_->fault = std::min<size_t>(*work_->fault, fault_code(work_->items.first + row, check));
}

void Interpreter::load(const Instruction& instruction, Range block, Word* to) const {
  const int64_t start = instruction.at.first_row_stride * static_cast<int64_t>(work_->items.first);
  visit(program_.operands[instruction.operand].dtype, [&]<class Stored>(Stored) {
    const Stored* base = element<const Stored>(instruction.operand, start);
    vectorised([&] {
      for_each_run(instruction.at, block,
                   [=](size_t first, size_t count, int64_t index, int64_t stride) {
                     const Stored* __restrict from = base + index;
                     Word* __restrict target = to + first;
                     if (stride == 1) {
                       for (size_t i = 0; i < count; ++i) target[i] = widened(from[i]);
                     } else if (stride == 0) {
                       std::fill_n(target, count, widened(*from));
                     } else {
                       for (size_t i = 0; i < count; ++i)
                         target[i] = widened(from[static_cast<int64_t>(i) * stride]);
                     }
                   });
    });
  });
}

void Interpreter::run(Range block) const {
  using Kind = Instruction::Kind;
  for (size_t number = 0; number < stage_.code.size(); ++number) {
    const Instruction& instruction = stage_.code[number];
    Word* __restrict to = words_of(number);
    const Word* a = words_of(instruction.arguments[0]);
    const Word* b = words_of(instruction.arguments[1]);
    const int64_t start =
        instruction.at.first_row_stride * static_cast<int64_t>(work_->items.first);
    switch (instruction.kind) {
      case Kind::constant: break;
      case Kind::load: load(instruction, block, to); break;
      case Kind::operation:
        if (const auto failed = apply_each(instruction.op, a, b, to, block.count)) {
          fail((block.first + *failed) / stage_.width(), instruction.check);
        }
        break;
      case Kind::choice:
        vectorised([=, c = words_of(instruction.arguments[2])] {
#pragma omp simd
          for (size_t i = 0; i < block.count; ++i) to[i] = c[i] ^ ((b[i] ^ c[i]) & (0 - a[i]));
        });
        break;
      case Kind::position:
        for_each_run(instruction.at, block,
                     [=](size_t first, size_t count, int64_t index, int64_t stride) {
                       for (size_t i = 0; i < count; ++i)
                         to[first + i] = wrapping(start + index + static_cast<int64_t>(i) * stride);
                     });
        break;
      case Kind::take:
        for_each_run(instruction.at, block,
                     [&](size_t first, size_t count, int64_t index, int64_t stride) {
                       const Word* table = element<const Word>(instruction.operand, start + index);
                       for (size_t i = 0; i < count; ++i)
                         to[first + i] = table[as<int64_t>(a[first + i] * instruction.word) +
                                               static_cast<int64_t>(i) * stride];
                     });
        break;
      case Kind::search:
        for (size_t i = 0; i < block.count; ++i)
          to[i] =
              position_among(element<const Word>(instruction.operand, 0), instruction.word, a[i]);
        break;
    }
  }
}

}  // namespace gpubatch::formula
