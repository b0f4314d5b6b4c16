#include "io/output/chunk_assembler.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "core/error.hpp"
#include "core/shape.hpp"

namespace gpubatch::io {
namespace {

/// The last axis that the chunks cut, or else the first.
size_t last_cut_axis(const OutputChunks& grid) {
  size_t axis = grid.lengths.size() - 1;
  while (axis > 0 && grid.chunk[axis] == grid.lengths[axis]) --axis;
  return axis;
}

}  // namespace

bool ChunkAssembler::suits(const OutputChunks& grid) {
  // Smaller ones would take a lock for every few elements, and too much memory for their states.
  constexpr size_t least_elements = 16 * kib;
  if (grid.chunk_elements() < least_elements) return false;
  return std::ranges::all_of(std::span(grid.chunk).first(last_cut_axis(grid)),
                             [](size_t length) { return length == 1; });
}

ChunkAssembler::ChunkAssembler(OutputChunks grid, ElementFile& overflow, size_t most_bytes,
                               Store store)
    : grid_(std::move(grid)),
      overflow_(overflow),
      store_(std::move(store)),
      size_(size_of(overflow.layout().dtype)),
      most_open_(std::max<size_t>(most_bytes / (grid_.chunk_elements() * size_), 1)),
      line_{{0, 1}, grid_.chunk_elements()},
      states_(Shape(grid_.counts()).elements()) {
  for (size_t axis = last_cut_axis(grid_); axis < grid_.lengths.size(); ++axis)
    line_.whole.count *= grid_.lengths[axis];
}

Range ChunkAssembler::elements_of(size_t chunk) const {
  const Range in_line = line_[chunk % line_.parts()];
  return {chunk / line_.parts() * line_.whole.count + in_line.first, in_line.count};
}

ChunkAssembler::Open* ChunkAssembler::open(size_t chunk) {
  const std::lock_guard lock(mutex_);
  State& state = states_[chunk];
  ensure(state != State::stored, "an element of a chunk is written twice");
  if (state == State::unbegun) state = open_.size() < most_open_ ? State::open : State::overflowed;
  return state == State::open ? &open_[chunk] : nullptr;
}

void ChunkAssembler::store(size_t chunk, std::string bytes) {
  non_finite_.add({overflow_.layout().dtype, reinterpret_cast<const std::byte*>(bytes.data())},
                  elements_of(chunk).count);
  store_(chunk, std::move(bytes));
}

void ChunkAssembler::write(Range elements, const std::byte* from) {
  for (size_t next = elements.first; next < elements.end();) {
    const size_t chunk =
        next / line_.whole.count * line_.parts() + next % line_.whole.count / line_.part_size;
    const Range whole = elements_of(chunk);
    const Range part{next, std::min(whole.end(), elements.end()) - next};
    const std::byte* values = from + (next - elements.first) * size_;
    next = part.end();
    Open* own = open(chunk);
    if (own == nullptr) {
      overflow_.write(part, values);
      continue;
    }
    std::call_once(own->is_allocated, [&] { own->bytes.resize(line_.part_size * size_); });
    std::memcpy(&own->bytes[(part.first - whole.first) * size_], values, part.count * size_);
    overflow_.count_bytes(part.count * size_);
    const size_t filled = own->filled += part.count;
    if (filled < whole.count) continue;
    // It counts as open until it is stored, which bounds the memory that compressing takes.
    store(chunk, std::move(own->bytes));
    const std::lock_guard lock(mutex_);
    states_[chunk] = State::stored;
    open_.erase(chunk);
  }
}

ElementFile::Counts ChunkAssembler::finish(ThreadPool& threads) {
  std::vector<size_t> left;
  for (size_t chunk = 0; chunk < states_.size(); ++chunk) {
    if (states_[chunk] != State::stored) left.push_back(chunk);
  }
  const Split batches{{0, left.size()}, most_open_};
  for (size_t batch = 0; batch < batches.parts(); ++batch) {
    threads.for_each(batches[batch].count, [&](size_t i, size_t) {
      const size_t chunk = left[batches[batch].first + i];
      if (states_[chunk] == State::open) return store(chunk, std::move(open_.at(chunk).bytes));
      std::string bytes(line_.part_size * size_, '\0');
      overflow_.read(elements_of(chunk), reinterpret_cast<std::byte*>(bytes.data()));
      store(chunk, std::move(bytes));
    });
  }
  return {.nans = non_finite_.nans, .infinities = non_finite_.infinities};
}

}  // namespace gpubatch::io
