#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "core/arithmetic.hpp"

namespace gpubatch::gpu {

struct PcieLink {
  unsigned generation = 0;
  unsigned width = 0;
  /// The most that this card can reach in this slot.
  unsigned max_generation = 0;
  unsigned max_width = 0;
};

/// Since the driver was loaded, and over the card's life.
struct EccCounts {
  size_t corrected = 0;
  size_t uncorrected = 0;
  size_t lifetime_uncorrected = 0;
};

/// Rows of memory that spare ones have replaced.
struct RemappedRows {
  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned is_pending = 0;  // It stays so until the card is reset.
  unsigned has_failed = 0;
};

struct Temperature {
  unsigned highest = 0;
  std::optional<unsigned> slowdown{};
};

/// Why the clocks may be held down, by NVML's bits.
struct Throttle {
  std::uint64_t bit;
  const char* name;
  bool is_fault;
};
inline constexpr std::array<Throttle, 6> throttles{{{0x02, "clock_setting", false},
                                                    {0x04, "power_cap", false},
                                                    {0x08, "hardware_slowdown", true},
                                                    {0x20, "software_thermal", true},
                                                    {0x40, "hardware_thermal", true},
                                                    {0x80, "power_brake", true}}};

/// What the driver's management library says of a card. A part is absent if the card has none.
struct Health {
  std::optional<PcieLink> link;
  std::optional<EccCounts> ecc;
  std::optional<RemappedRows> remapped_rows;
  // These three are of the time that it was watched.
  std::optional<Temperature> temperature;
  std::optional<std::uint64_t> throttle_bits;
  std::optional<size_t> pcie_replays;
};

/// Watches a card until `stop` is requested, since heat and throttling pass with the load. Throws
/// Error if NVML cannot be loaded or does not know the card.
Health watch_health(const std::string& pci_address, const std::stop_token& stop);

}  // namespace gpubatch::gpu
