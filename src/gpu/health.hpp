#pragma once

#include <optional>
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

/// What the driver's management library says of a card. A part is absent if the card has none.
struct Health {
  std::optional<PcieLink> link;
  std::optional<EccCounts> ecc;
};

/// Throws Error if NVML cannot be loaded or does not know the card.
Health read_health(const std::string& pci_address);

}  // namespace gpubatch::gpu
