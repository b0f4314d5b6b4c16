#include "workloads/devices/verdicts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "gpu/health.hpp"
#include "workloads/devices/findings.hpp"

namespace gpubatch::devices {
namespace {

using Faults = std::vector<std::string>;

Faults wrong_answers(const Json& device) {
  Faults faults;
  if (device.contains("failure")) faults.push_back(device["failure"]);
  for (const auto& trial : device["errors"].items()) {
    if (trial.value() == 0) continue;
    faults.push_back(
        fmt::format("{} in the {} trial", counted(trial.value(), "wrong value"), trial.key()));
  }
  if (device.contains("ecc") && device["ecc"]["uncorrected"] != 0) {
    faults.push_back(counted(device["ecc"]["uncorrected"], "uncorrected ECC error"));
  }
  const Json rows = device.value("remapped_rows", Json::object());
  if (rows.value("failed", false)) faults.emplace_back("a bad row of memory could not be remapped");
  if (rows.value("pending", false))
    faults.emplace_back("a bad row of memory stays in use until a reset");
  return faults;
}

/// What makes a card slow, whatever its rates were this time.
Faults handicaps(const Json& device) {
  constexpr double most_replays_per_minute = 8;  // the limit of NVIDIA's DCGM
  Faults faults;
  if (device.contains("pcie") && device["pcie"]["width"] < device["pcie"]["max_width"]) {
    faults.push_back(fmt::format("its PCIe link has {} of {} lanes", device["pcie"]["width"].dump(),
                                 device["pcie"]["max_width"].dump()));
  }
  if (device.value("pcie_replays", 0.0) >
      most_replays_per_minute * std::max(1.0, device.value("seconds", 0.0) / 60)) {
    faults.push_back(
        fmt::format("its PCIe link sent {} packets again", device["pcie_replays"].dump()));
  }
  if (const Json celsius = device.value("celsius", Json::object());
      celsius.contains("slowdown") && celsius["highest"] >= celsius["slowdown"]) {
    faults.push_back(fmt::format("it reached {} °C, and slows down at {}",
                                 celsius["highest"].dump(), celsius["slowdown"].dump()));
  }
  const auto reasons = device.value("throttled_by", std::vector<std::string>{});
  for (const gpu::Throttle& throttle : gpu::throttles) {
    if (throttle.is_fault && std::ranges::count(reasons, throttle.name) > 0)
      faults.push_back(fmt::format("it was throttled by {}", throttle.name));
  }
  return faults;
}

/// Sorts ranks into groups whose rates should be alike.
class Peers {
 public:
  Peers(const Json& devices, const Standard& standard) : devices_(devices), standard_(standard) {
    for (const Json& device : devices) ++ranks_on_gpu_[device.value("uuid", "")];
    for (const Json& device : devices) {
      for (const RateKey& key : rate_keys) {
        if (const auto rate = rate_of(device, key)) rates_[group_of(device, key)].push_back(*rate);
      }
    }
    for (auto& group : rates_) std::sort(group.second.begin(), group.second.end());
  }

  [[nodiscard]] size_t count_beside(const Json& device) const {
    const RateKey& key = rate_keys.front();
    return rate_of(device, key) ? rates_.at(group_of(device, key)).size() - 1 : 0;
  }

  [[nodiscard]] Faults slow_rates(const Json& device) const {
    Faults faults;
    for (const RateKey& key : rate_keys) {
      const auto rate = rate_of(device, key);
      if (!rate) continue;
      // For a rate in the lower half, this is the median of the others, or the higher of two.
      const std::vector<double>& rates = rates_.at(group_of(device, key));
      const double usual = rates[(rates.size() + 1) / 2 - (rates.size() == 1 ? 1 : 0)];
      if (*rate >= standard_.slow_below * usual) continue;
      const std::string from =
          is_link(key) ? fmt::format(" from rank {} on {}", sender_to(device)["rank"].get<size_t>(),
                                     sender_to(device)["host"].get<std::string>())
                       : "";
      faults.push_back(fmt::format("{}.{}{} is {:g}, {:.0f}% of the others' {:g}", key.group,
                                   key.name, from, *rate, 100 * *rate / usual, usual));
    }
    return faults;
  }

 private:
  static bool is_link(const RateKey& key) { return std::string_view(key.name) == "mpi"; }

  [[nodiscard]] const Json& sender_to(const Json& device) const {
    return devices_[(device["rank"].get<size_t>() + devices_.size() - 1) % devices_.size()];
  }

  [[nodiscard]] std::optional<double> rate_of(const Json& device, const RateKey& key) const {
    if (!device.contains(key.group) || !device[key.group].contains(key.name)) return std::nullopt;
    const bool has_own_gpu = device.contains("uuid") && ranks_on_gpu_.at(device["uuid"]) == 1;
    // Within a host, a message's speed is a matter of which cores the two ranks have.
    const bool telling = has_own_gpu && (!is_link(key) || crosses_hosts(device));
    if (!telling && !standard_.compares_all) return std::nullopt;
    return device[key.group][key.name].get<double>();
  }

  [[nodiscard]] bool crosses_hosts(const Json& device) const {
    return sender_to(device)["host"] != device["host"];
  }

  [[nodiscard]] std::string group_of(const Json& device, const RateKey& key) const {
    return fmt::format("{} of {}{}", key.name, device["device"].get<std::string>(),
                       is_link(key) && crosses_hosts(device) ? " across hosts" : "");
  }

  const Json& devices_;
  Standard standard_;
  std::map<std::string, size_t> ranks_on_gpu_;
  std::map<std::string, std::vector<double>> rates_;
};

}  // namespace

void give_verdicts(Json& devices, const Standard& standard) {
  const Peers peers(devices, standard);
  for (Json& device : devices) {
    Faults faults = wrong_answers(device);
    const bool wrong = !faults.empty();
    for (const std::string& fault : handicaps(device)) faults.push_back(fault);
    for (const std::string& fault : peers.slow_rates(device)) faults.push_back(fault);
    const char* unless_wrong = faults.empty() ? "ok" : "slow";
    device.update({{"compared_with", peers.count_beside(device)},
                   {"verdict", wrong ? "wrong" : unless_wrong},
                   {"faults", faults}});
  }
}

std::optional<std::string> list_faults(const Json& devices) {
  std::string lines;
  size_t faulty = 0;
  for (const Json& device : devices) {
    const auto faults = device.value("faults", Faults{});
    if (faults.empty()) continue;
    ++faulty;
    lines += fmt::format("\n  {} on {} (rank {}) is {}: {}", device.value("uuid", "the CPU"),
                         device["host"].get<std::string>(), device["rank"].get<size_t>(),
                         device["verdict"].get<std::string>(), fmt::join(faults, "; "));
  }
  if (faulty == 0) return std::nullopt;
  return fmt::format("{} of {} failed the test:{}", faulty, counted(devices.size(), "device"),
                     lines);
}

}  // namespace gpubatch::devices
