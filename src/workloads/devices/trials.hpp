#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "core/dtype.hpp"
#include "core/philox.hpp"
#include "core/stopwatch.hpp"
#include "workloads/devices/findings.hpp"

// The trials of --test, written once against a Machine: a GPU, or a rank's CPU threads. A Machine
// has memory(), staging(), for_each(), count_if(), copy() and product(), and each call waits.
namespace gpubatch::devices {

using Word = std::uint64_t;

/// Differs for every address, and every second pass inverts the one before: so each bit holds both
/// values, and two addresses that share a cell show up.
GPUBATCH_FN inline Word pattern(size_t address, size_t pass) {
  const Word word = (address + 1) * 0x9e3779b97f4a7c15 + pass / 2 * 0xd1b54a32d192ed03;
  return pass % 2 == 0 ? word : ~word;
}

struct WritePattern {
  Word* words;
  size_t pass;
  GPUBATCH_FN void operator()(size_t i) const { words[i] = pattern(i, pass); }
};

struct BreaksPattern {
  const Word* words;
  size_t pass;
  GPUBATCH_FN bool operator()(size_t i) const { return words[i] != pattern(i, pass); }
};

/// The fault that --inject plants in memory.
struct FlipBit {
  std::byte* byte;
  GPUBATCH_FN void operator()(size_t /*index*/) const { *byte ^= std::byte{0x40}; }
};

/// Integer, float32 and float64 arithmetic on numbers so short that every result is exact.
struct Miscalculates {
  size_t pass;
  Word zero;  ///< which the compiler cannot see, or else an injected fault

  template <class Real>
  GPUBATCH_FN static bool exact(Word a, Word b) {
    const auto x = static_cast<Real>(a);
    const auto y = static_cast<Real>(b);
    return static_cast<Word>(x * y + x) == a * (b + 1) && x * y / y == x && std::sqrt(x * x) == x;
  }

  GPUBATCH_FN bool operator()(size_t i) const {
    // The first known-answer vector that Philox's authors publish with Random123.
    const PhiloxWords known = philox(zero, zero * i);
    const PhiloxWords random = philox(pass, i);
    return known.v[0] != 0x6627e8d5 || known.v[3] != 0x9b00dbd8 ||
           !exact<float>(random.v[0] >> 21U, random.v[1] >> 21U | 1U) ||
           !exact<double>(random.v[2] >> 6U, random.v[3] >> 6U | 1U);
  }
};

/// A product that is known in every entry. A repeats its rows and B its columns, with periods that
/// no tile size shares, and small whole numbers keep the sums exact even in float32.
template <class Factor, class Sum>
struct KnownProduct {
  static constexpr size_t row_period = 61;
  static constexpr size_t column_period = 59;
  static constexpr size_t table_size = row_period * column_period;
  /// The tensor cores take a narrow B by columns.
  static constexpr bool is_narrow = sizeof(Factor) < sizeof(Sum);
  size_t edge;
  Sum* product;

  [[nodiscard]] GPUBATCH_FN Factor* a() const {
    return reinterpret_cast<Factor*>(product + edge * edge);
  }
  [[nodiscard]] GPUBATCH_FN Factor* b() const { return a() + edge * edge; }
  [[nodiscard]] GPUBATCH_FN Sum* table() const { return product + 3 * edge * edge; }

  GPUBATCH_FN static Factor stored(int value) {
    if constexpr (std::is_same_v<Factor, Half>) {
      return to_half(static_cast<float>(value));
    } else if constexpr (std::is_same_v<Factor, BFloat16>) {
      return to_bfloat16(static_cast<float>(value));
    } else {
      return static_cast<Factor>(value);
    }
  }

  GPUBATCH_FN static int factor(size_t line, size_t depth) {
    return static_cast<int>(philox(line, depth).v[0] % 64) - 32;
  }

  struct Fill {
    KnownProduct matrices;
    GPUBATCH_FN void operator()(size_t i) const {
      const size_t row = i / matrices.edge;
      const size_t column = i % matrices.edge;
      matrices.a()[i] = stored(factor(row % row_period, column));
      matrices.b()[is_narrow ? column * matrices.edge + row : i] =
          stored(factor(row_period + column % column_period, row));
    }
  };

  /// In integers, so by other units than those on trial.
  struct Tabulate {
    KnownProduct matrices;
    GPUBATCH_FN void operator()(size_t i) const {
      int sum = 0;
      for (size_t k = 0; k < matrices.edge; ++k) {
        sum += factor(i / column_period, k) * factor(row_period + i % column_period, k);
      }
      matrices.table()[i] = static_cast<Sum>(sum);
    }
  };

  struct IsWrong {
    KnownProduct matrices;
    GPUBATCH_FN bool operator()(size_t i) const {
      const size_t row = i / matrices.edge % row_period;
      const size_t column = i % matrices.edge % column_period;
      return matrices.product[i] != matrices.table()[row * column_period + column];
    }
  };
};

template <class Machine>
class Trials {
 public:
  Trials(Machine& machine, const Orders& orders, Findings& findings)
      : machine_(machine), orders_(orders), findings_(findings) {}

  void run() {
    findings_.tested_bytes = machine_.memory().size();
    // The first pass loads code, and the second inverts its pattern.
    for (const Stopwatch clock; findings_.passes < 2 || clock.seconds() < orders_.seconds;
         ++findings_.passes) {
      try_kernels();
      try_memory();
      try_host_copies();
      try_products<float>(Trial::float32, Rate::float32);
      try_products<double>(Trial::float64, Rate::float64);
      try_products<Half, float>(Trial::float16, Rate::float16);
      try_products<BFloat16, float>(Trial::bfloat16, Rate::bfloat16);
      try_products<std::int8_t, std::int32_t>(Trial::int8, Rate::int8);
    }
  }

 private:
  template <class Step>
  void measure(Rate rate, size_t amount, const Step& step) {
    const Stopwatch clock;
    step();
    findings_.samples(rate).push_back(static_cast<double>(amount) / clock.seconds());
  }

  void spoil(Trial trial, void* byte) {
    if (orders_.spoiled == trial) machine_.for_each(1, FlipBit{static_cast<std::byte*>(byte)});
  }

  void try_kernels() {
    const Word zero = orders_.spoiled == Trial::kernels ? 1 : 0;
    findings_.errors(Trial::kernels) +=
        machine_.count_if(Machine::known_answers, Miscalculates{findings_.passes, zero});
  }

  void try_memory() {
    const std::span<std::byte> memory = machine_.memory();
    auto* words = reinterpret_cast<Word*>(memory.data());
    const size_t count = memory.size() / sizeof(Word);
    machine_.for_each(count, WritePattern{words, findings_.passes});
    spoil(Trial::memory, &memory.back());
    findings_.errors(Trial::memory) +=
        machine_.count_if(count, BreaksPattern{words, findings_.passes});

    const size_t bytes = std::min(memory.size() / 2, gib);
    measure(Rate::memory, 2 * bytes, [&] { machine_.copy(&memory[bytes], memory.data(), bytes); });
  }

  void try_host_copies() {
    const std::span<std::byte> host = machine_.staging();
    std::byte* device = machine_.memory().data();
    const std::span words(reinterpret_cast<Word*>(host.data()), host.size() / sizeof(Word));
    // Not the pattern that the device holds already.
    const size_t pass = findings_.passes + 2;
    for (size_t i = 0; i < words.size(); ++i) words[i] = pattern(i, pass);
    measure(Rate::upload, host.size(), [&] { machine_.copy(device, host.data(), host.size()); });
    spoil(Trial::host_copy, device);
    std::fill(words.begin(), words.end(), 0);
    measure(Rate::download, host.size(), [&] { machine_.copy(host.data(), device, host.size()); });
    size_t wrong = 0;
    for (size_t i = 0; i < words.size(); ++i) wrong += words[i] != pattern(i, pass) ? 1U : 0U;
    findings_.errors(Trial::host_copy) += wrong;
  }

  template <class Factor, class Sum = Factor>
  void try_products(Trial trial, Rate rate) {
    if (orders_.skips(trial)) return;
    using Matrices = KnownProduct<Factor, Sum>;
    const std::span<std::byte> memory = machine_.memory();
    const size_t room = (memory.size() / sizeof(Sum) - Matrices::table_size) / 3;
    const size_t edge =
        std::min(Machine::edge, std::bit_floor(static_cast<size_t>(std::sqrt(room))));
    const Matrices matrices{edge, reinterpret_cast<Sum*>(memory.data())};
    machine_.for_each(edge * edge, typename Matrices::Fill{matrices});
    machine_.for_each(Matrices::table_size, typename Matrices::Tabulate{matrices});

    // Products make the most heat, so they get the most time.
    const Stopwatch clock;
    do {
      measure(rate, 2 * edge * edge * edge,
              [&] { machine_.product(matrices.a(), matrices.b(), edge, matrices.product); });
      spoil(trial, reinterpret_cast<std::byte*>(matrices.product + 1) - 1);
      findings_.errors(trial) +=
          machine_.count_if(edge * edge, typename Matrices::IsWrong{matrices});
    } while (clock.seconds() < std::min(0.25, orders_.seconds / 8));
  }

  Machine& machine_;
  const Orders& orders_;
  Findings& findings_;
};

}  // namespace gpubatch::devices
