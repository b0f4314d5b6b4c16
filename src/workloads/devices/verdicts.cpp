#include "workloads/devices/verdicts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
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
    if (device.contains("pcie") && device["pcie"]["width"] < device["pcie"]["max_width"]) {
      faults.push_back(fmt::format("its PCIe link has {} of {} lanes",
                                   device["pcie"]["width"].dump(),
                                   device["pcie"]["max_width"].dump()));
    }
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
