#include "formula/program.hpp"

#include <algorithm>

namespace gpubatch::formula {

Affine Affine::over(const Lengths& lengths, const std::vector<int64_t>& strides, int64_t offset) {
  Affine affine{offset};
  size_t divisor = 1;
  for (size_t axis = lengths.size(); axis-- > 0; divisor *= lengths[axis]) {
    const size_t length = axis == 0 ? 0 : lengths[axis];
    if (length == 1) continue;
    Term* last = affine.terms.empty() ? nullptr : &affine.terms.back();
    if (last != nullptr && strides[axis] == last->stride * static_cast<int64_t>(last->length)) {
      last->length *= length;
    } else {
      affine.terms.push_back({divisor, length, strides[axis]});
    }
  }
  if (affine.terms.empty()) affine.terms.push_back({1, 0, 0});
  return affine;
}

size_t Stage::kept() const {
  size_t count = 1;
  for (size_t axis = 1; axis < domain.size(); ++axis) count *= reduced[axis] ? 1 : domain[axis];
  return count;
}

Affine Stage::number_among(bool those_reduced) const {
  return Affine::over(domain, strides_among(domain, reduced, those_reduced));
}

Affine Stage::element_from(bool those_reduced) const {
  Lengths lengths;
  std::vector<int64_t> strides;
  for (size_t axis = 0; axis < domain.size(); ++axis) {
    if (reduced[axis] != those_reduced) continue;
    lengths.push_back(domain[axis]);
    strides.push_back(static_cast<int64_t>(elements_in(domain, axis + 1)));
  }
  return Affine::over(lengths, strides);
}

engine::Slice Window::slice_for(Range rows) const {
  const auto lowest = static_cast<int64_t>(row_stride < 0 ? rows.end() - 1 : rows.first);
  const auto first =
      static_cast<size_t>(static_cast<int64_t>(elements.first) + lowest * row_stride);
  if (is_dense)
    return engine::Slice::of_elements({first, (rows.count - 1) * pitch() + elements.count});
  return {first, rows.count, elements.count, static_cast<size_t>(std::abs(row_stride))};
}

int64_t Window::shift_for(Range rows) const {
  return static_cast<int64_t>(row_stride < 0 ? (rows.count - 1) * pitch() : 0) -
         static_cast<int64_t>(elements.first);
}

void insert_key(Word* set, size_t slots, Word key) {
  Word* flags = set + slots;
  if (key == 0) flags[1] = 1;
  if (key == 0 || flags[0] != 0) return;
  const Word first = first_slot(key, slots);
  for (Word probe = 0; probe < longest_probe; ++probe) {
    Word& slot = set[(first + probe) & (slots - 1)];
    if (slot == 0) slot = key;
    if (slot == key) return;
  }
  flags[0] = 1;
}

void Program::merge(std::byte* left, const std::byte* right) const {
  for (const Segment& segment : segments) {
    if (segment.accumulator) {
      visit_state(*segment.accumulator, [&]<class State>(State) {
        auto* ours = reinterpret_cast<State*>(left + segment.offset);
        const auto* theirs = reinterpret_cast<const State*>(right + segment.offset);
        for (size_t i = 0; i < segment.count; ++i) ours[i].merge(theirs[i]);
      });
      continue;
    }
    auto* ours = reinterpret_cast<Word*>(left + segment.offset);
    const auto* theirs = reinterpret_cast<const Word*>(right + segment.offset);
    for (const size_t flag : {segment.count, segment.count + 1}) ours[flag] |= theirs[flag];
    for (size_t i = 0; i < segment.count; ++i) {
      if (theirs[i] != 0 && theirs[i] != ours[i]) insert_key(ours, segment.count, theirs[i]);
    }
  }
}

std::vector<std::uintptr_t> Program::addresses(const engine::Work& work,
                                               std::span<const Word* const> own_tables,
                                               std::span<Word* const> own_temporaries) const {
  std::vector<std::uintptr_t> all;
  for (const auto& [kind, number, dtype, origin_strides] : operands) {
    const void* start =
        kind == Operand::Kind::window      ? static_cast<const void*>(work.inputs[number].data)
        : kind == Operand::Kind::table     ? static_cast<const void*>(own_tables[number])
        : kind == Operand::Kind::temporary ? static_cast<const void*>(own_temporaries[number])
                                           : work.outputs[number].data;
    int64_t shift = kind == Operand::Kind::window ? windows[number].shift_for(work.items) : 0;
    for (size_t axis = 1; axis <= origin_strides.size() && axis < boxed_shape.size(); ++axis) {
      const size_t origin =
          work.outputs[0].first / elements_in(boxed_shape, axis + 1) % boxed_shape[axis];
      shift += origin_strides[axis - 1] * static_cast<int64_t>(origin);
    }
    all.push_back(reinterpret_cast<std::uintptr_t>(start) + wrapping(shift) * size_of(dtype));
  }
  return all;
}

}  // namespace gpubatch::formula
