#include "workloads/devices/health_figures.hpp"

#include <nlohmann/json.hpp>

namespace gpubatch::devices {

void plant(std::string_view fault, gpu::Health& health) {
  if (fault == "ecc") {
    health.ecc = health.ecc.value_or(gpu::EccCounts{});
    ++health.ecc->uncorrected;
  }
  if (fault == "pcie") {
    health.link = health.link.value_or(gpu::PcieLink{.max_width = 16});
    health.link->width = health.link->max_width / 2;
  }
  if (fault == "remap") health.remapped_rows = {.uncorrected = 1, .has_failed = 1};
  if (fault == "hot") health.temperature = {.highest = 95, .slowdown = 90};
  if (fault == "throttle") health.throttle_bits = gpu::throttles.back().bit;
  if (fault == "replays") health.pcie_replays = 1'000'000;
}

Json figures_of(const gpu::Health& health) {
  Json figures = Json::object();
  if (const auto& link = health.link) {
    figures["pcie"] = {{"generation", link->generation},
                       {"max_generation", link->max_generation},
                       {"width", link->width},
                       {"max_width", link->max_width}};
  }
  if (health.pcie_replays) figures["pcie_replays"] = *health.pcie_replays;
  if (const auto& ecc = health.ecc) {
    figures["ecc"] = {{"corrected", ecc->corrected},
                      {"uncorrected", ecc->uncorrected},
                      {"lifetime_uncorrected", ecc->lifetime_uncorrected}};
  }
  if (const auto& rows = health.remapped_rows) {
    figures["remapped_rows"] = {{"corrected", rows->corrected},
                                {"uncorrected", rows->uncorrected},
                                {"pending", rows->is_pending != 0},
                                {"failed", rows->has_failed != 0}};
  }
  if (const auto& temperature = health.temperature) {
    figures["celsius"]["highest"] = temperature->highest;
    if (temperature->slowdown) figures["celsius"]["slowdown"] = *temperature->slowdown;
  }
  if (const auto& bits = health.throttle_bits) {
    figures["throttled_by"] = Json::array();
    for (const gpu::Throttle& throttle : gpu::throttles) {
      if ((*bits & throttle.bit) != 0) figures["throttled_by"].push_back(throttle.name);
    }
  }
  return figures;
}

}  // namespace gpubatch::devices
