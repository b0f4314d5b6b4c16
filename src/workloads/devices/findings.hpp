#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/arithmetic.hpp"

namespace gpubatch::devices {

/// What can give a wrong answer.
enum class Trial : size_t {
  kernels,
  memory,
  host_copy,
  float32,
  float64,
  mpi,
  float16,
  bfloat16,
  int8
};
inline constexpr std::array trial_names{"kernels", "memory",  "host_copy", "float32", "float64",
                                        "mpi",     "float16", "bfloat16",  "int8"};

/// The products that cuBLAS does not offer on a card of that compute capability, such as 7.5.
inline std::vector<Trial> trials_beyond(double capability) {
  std::vector<Trial> trials;
  if (capability < 8.0) trials.push_back(Trial::bfloat16);
  if (capability < 6.1) trials.push_back(Trial::int8);
  return trials;
}

/// What can be slow.
enum class Rate : size_t {
  memory,
  upload,
  download,
  mpi,
  float32,
  float64,
  float16,
  bfloat16,
  int8
};

struct RateKey {
  const char* group;
  const char* name;
  double unit;
  /// Other ranks cross the same bus at moments of their own, so the best sample is the one that
  /// shows the hardware. For the rest it is the median, which shows throttling.
  bool shares_a_bus;
};

inline constexpr std::array<RateKey, 9> rate_keys{{{"gb_per_second", "memory", 1e9, false},
                                                   {"gb_per_second", "upload", 1e9, true},
                                                   {"gb_per_second", "download", 1e9, true},
                                                   {"gb_per_second", "mpi", 1e9, true},
                                                   {"tflops", "float32", 1e12, false},
                                                   {"tflops", "float64", 1e12, false},
                                                   {"tflops", "float16", 1e12, false},
                                                   {"tflops", "bfloat16", 1e12, false},
                                                   {"tops", "int8", 1e12, false}}};

/// What one rank is to do.
struct Orders {
  double seconds = 0;
  size_t memory_bytes = 0;
  size_t threads = 1;
  unsigned block_size = 0;
  std::optional<Trial> spoiled{};
  std::vector<Trial> skipped{};

  [[nodiscard]] bool skips(Trial trial) const { return std::ranges::count(skipped, trial) > 0; }
};

/// What it found.
class Findings {
 public:
  size_t& errors(Trial trial) { return errors_.at(static_cast<size_t>(trial)); }
  /// Bytes or operations per second.
  std::vector<double>& samples(Rate rate) { return samples_.at(static_cast<size_t>(rate)); }

  size_t passes = 0;
  size_t tested_bytes = 0;

 private:
  std::array<size_t, trial_names.size()> errors_{};
  std::array<std::vector<double>, rate_keys.size()> samples_{};
};

/// A failure leaves what was found before it.
void try_cpu(const Orders& orders, Findings& findings);
void try_gpu(const Orders& orders, Findings& findings);

}  // namespace gpubatch::devices
