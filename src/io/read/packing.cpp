#include "io/read/packing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/error.hpp"
#include "core/simd.hpp"
#include "io/read/cast.hpp"
#include "io/text/number.hpp"

namespace gpubatch::io {
namespace {

constexpr size_t block_elements = 2048;
using MissingFlags = std::array<std::uint8_t, block_elements>;

template <class Stored>
auto value_in(std::uint64_t word) {
  Stored element{};
  std::memcpy(&element, &word, sizeof(element));
  return value_of(element);
}

/// Flags the missing values of a block, and tells whether there are any.
bool find_missing(const Packing& packing, Elements block, size_t count, MissingFlags& flags) {
  flags.fill(0);
  visit(block.dtype, [&]<class Stored>(Stored) {
    const auto flag = [&](const std::vector<std::uint64_t>& words, auto is_missing) {
      for (const std::uint64_t word : words) {
        vectorised(
            [=, values = block.as<Stored>(), mark = value_in<Stored>(word), out = flags.data()] {
              for (size_t i = 0; i < count; ++i) out[i] |= is_missing(value_of(values[i]), mark);
            });
      }
    };
    flag(packing.fills, std::equal_to{});
    flag(packing.lowest, std::less{});
    flag(packing.highest, std::greater{});
  });
  return std::memchr(flags.data(), 1, count) != nullptr;
}

void overwrite(std::byte* elements, size_t count, DType dtype, const MissingFlags& flags,
               std::uint64_t element) {
  visit(dtype, [&]<class Stored>(Stored) {
    for (size_t i = 0; i < count; ++i) {
      if (flags[i] != 0) std::memcpy(elements + i * sizeof(Stored), &element, sizeof(Stored));
    }
  });
}

class Unpacker final : public Reader {
 public:
  Unpacker(std::unique_ptr<Reader> stored, Packing packing, DType dtype, std::string name)
      : Reader(dtype, stored->width()),
        stored_(std::move(stored)),
        packing_(std::move(packing)),
        name_(std::move(name)) {}

  void read(Range elements, std::byte* to) const override {
    stored_->read(elements, tail_of(to, elements.count));
    unpack_in_place(to, elements.count);
  }

  void read_tile(Range rows, Range columns, std::byte* to) const override {
    stored_->read_tile(rows, columns, tail_of(to, rows.count * columns.count));
    unpack_in_place(to, rows.count * columns.count);
  }

 private:
  /// Stored elements are no longer than ours, so from here each is read before it is overwritten.
  [[nodiscard]] std::byte* tail_of(std::byte* to, size_t count) const {
    return to + count * (size_of(dtype()) - size_of(stored_->dtype()));
  }

  void unpack_in_place(std::byte* to, size_t count) const {
    const DType stored = stored_->dtype();
    const Split blocks{{0, count}, block_elements};
    MissingFlags flags;
    for (size_t block = 0; block < blocks.parts(); ++block) {
      const Range part = blocks[block];
      std::byte* from = tail_of(to, count) + part.first * size_of(stored);
      std::byte* target = to + part.first * size_of(dtype());
      const bool misses = find_missing(packing_, {stored, from}, part.count, flags);
      if (stored != dtype()) {
        if (misses) overwrite(from, part.count, stored, flags, 0);
        if (cast({stored, from}, part.count, dtype(), target, false)) {
          throw InputError(fmt::format(
              "{} needs float64, for its missing values, its scale or the files beside it, and "
              "float64 would round its integers",
              name_));
        }
      }
      if (packing_.scales()) {
        auto* values = reinterpret_cast<double*>(target);
        for (size_t i = 0; i < part.count; ++i)
          values[i] = values[i] * packing_.scale + packing_.offset;
      }
      if (misses)
        overwrite(target, part.count, dtype(), flags, exact_element(NAN, dtype()).value());
    }
  }

  std::unique_ptr<Reader> stored_;
  Packing packing_;
  std::string name_;
};

}  // namespace

void Packing::add_fill(std::uint64_t element, DType dtype) {
  const bool is_nan = visit(dtype, [&]<class Stored>(Stored) {
    return std::isnan(static_cast<double>(value_in<Stored>(element)));
  });
  if (!is_nan && std::ranges::count(fills, element) == 0) fills.push_back(element);
}

void Packing::add_marks(const std::vector<std::string>& marks, DType dtype) {
  for (const std::string& mark : marks) {
    std::uint64_t element = 0;
    if (store_cell(mark, {.rounds_integers = true}, dtype,
                   reinterpret_cast<std::byte*>(&element)) == CellFault::none) {
      add_fill(element, dtype);
    }
  }
}

bool Packing::misses_any(Elements values, size_t count) const {
  const Split blocks{{0, count}, block_elements};
  MissingFlags flags;
  for (size_t i = 0; i < blocks.parts(); ++i) {
    if (find_missing(*this, values.from(blocks[i].first), blocks[i].count, flags)) return true;
  }
  return false;
}

std::unique_ptr<Reader> unpacking(std::unique_ptr<Reader> reader, const Packing& packing,
                                  DType dtype, std::string name) {
  if (packing.is_plain() && dtype == reader->dtype()) return reader;
  return std::make_unique<Unpacker>(std::move(reader), packing, dtype, std::move(name));
}

}  // namespace gpubatch::io
