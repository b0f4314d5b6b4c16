#include "io/read/packing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <tuple>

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
              // A store of bytes might change the captures, so the loop takes copies of them.
              const auto [own_values, own_mark, own_flags, length] =
                  std::tuple(values, mark, out, count);
              for (size_t i = 0; i < length; ++i)
                own_flags[i] |= is_missing(value_of(own_values[i]), own_mark);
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
    unpack(elements.count, to, [&](std::byte* stored) { stored_->read(elements, stored); });
  }

  void read_tile(Range rows, Range columns, std::byte* to) const override {
    unpack(rows.count * columns.count, to,
           [&](std::byte* stored) { stored_->read_tile(rows, columns, stored); });
  }

 private:
  template <class Read>
  void unpack(size_t count, std::byte* to, const Read& read_stored) const {
    const size_t stored_size = size_of(stored_->dtype());
    const size_t size = size_of(dtype());
    // Shorter elements go at the end of `to`, where each is read before it is overwritten.
    std::vector<std::byte> longer(stored_size > size ? count * stored_size : 0);
    std::byte* stored = longer.empty() ? to + count * (size - stored_size) : longer.data();
    read_stored(stored);
    const Split blocks{{0, count}, block_elements};
    for (size_t i = 0; i < blocks.parts(); ++i) {
      const Range part = blocks[i];
      unpack_block(stored + part.first * stored_size, part.count, to + part.first * size);
    }
  }

  void unpack_block(std::byte* from, size_t count, std::byte* to) const {
    const DType stored = stored_->dtype();
    const bool in_float32 = packing_.scaled_type == DType::float32;
    MissingFlags flags;
    const bool misses = find_missing(packing_, {stored, from}, count, flags);
    if (stored != dtype()) {
      if (misses) overwrite(from, count, stored, flags, 0);
      if (cast({stored, from}, count, dtype(), to, in_float32)) {
        throw InputError(fmt::format(
            "{} needs float64, for its missing values, its scale or the files beside it, and "
            "float64 would round its integers",
            name_));
      }
    }
    if (packing_.scales() && dtype() == DType::float32) {
      scale<float, float>(to, count);
    } else if (packing_.scales()) {
      in_float32 ? scale<double, float>(to, count) : scale<double, double>(to, count);
    }
    if (misses) overwrite(to, count, dtype(), flags, exact_element(NAN, dtype()).value());
  }

  template <class Element, class Arithmetic>
  void scale(std::byte* elements, size_t count) const {
    auto* values = reinterpret_cast<Element*>(elements);
    const auto factor = static_cast<Arithmetic>(packing_.scale);
    const auto offset = static_cast<Arithmetic>(packing_.offset);
    for (size_t i = 0; i < count; ++i)
      values[i] = static_cast<Arithmetic>(values[i]) * factor + offset;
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
