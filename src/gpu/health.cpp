// NVML comes with the driver, so it is loaded at run time. Its header is an optional part of the
// toolkit, so the few calls that we make are declared here.

#include "gpu/health.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "core/error.hpp"
#include "core/shared_library.hpp"

namespace gpubatch::gpu {
namespace {

enum class Sensor { core = 0 };
enum class Threshold { slowdown = 1 };
enum class EccError { corrected = 0, uncorrected = 1 };
enum class EccPeriod { since_load = 0, lifetime = 1 };

class Nvml {
 public:
  Nvml() : library_("libnvidia-ml.so.1"), shut_down_(library_.function<int()>("nvmlShutdown")) {
    require("nvmlInit_v2");
  }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() { shut_down_(); }  // we only read, so a failure here loses nothing

  /// False if the card lacks the feature, or keeps it from this user.
  template <class... Arguments>
  bool ask(const char* name, Arguments... arguments) const {
    constexpr int not_supported = 3;
    constexpr int no_permission = 4;
    const int status = library_.function<int(Arguments...)>(name)(arguments...);
    if (status == 0 || status == not_supported || status == no_permission) return status == 0;
    throw Error(fmt::format("{} failed: {}", name,
                            library_.function<const char*(int)>("nvmlErrorString")(status)));
  }

  template <class... Arguments>
  void require(const char* name, Arguments... arguments) const {
    if (!ask(name, arguments...)) throw Error(fmt::format("{} is not allowed here", name));
  }

 private:
  SharedLibrary library_;
  int (*shut_down_)();
};

void sample_load(const Nvml& nvml, void* card, Health& health) {
  if (unsigned celsius = 0; nvml.ask("nvmlDeviceGetTemperature", card, Sensor::core, &celsius)) {
    health.temperature = {std::max(celsius, health.temperature.value_or(Temperature{}).highest)};
  }
  if (std::uint64_t bits = 0; nvml.ask("nvmlDeviceGetCurrentClocksThrottleReasons", card, &bits))
    health.throttle_bits = health.throttle_bits.value_or(0) | bits;
}

void read_lasting(const Nvml& nvml, void* card, Health& health) {
  if (PcieLink link; nvml.ask("nvmlDeviceGetCurrPcieLinkGeneration", card, &link.generation) &&
                     nvml.ask("nvmlDeviceGetCurrPcieLinkWidth", card, &link.width) &&
                     nvml.ask("nvmlDeviceGetMaxPcieLinkGeneration", card, &link.max_generation) &&
                     nvml.ask("nvmlDeviceGetMaxPcieLinkWidth", card, &link.max_width)) {
    health.link = link;
  }
  const auto count = [&](EccError error, EccPeriod period, size_t& total) {
    return nvml.ask("nvmlDeviceGetTotalEccErrors", card, error, period, &total);
  };
  if (EccCounts ecc; count(EccError::corrected, EccPeriod::since_load, ecc.corrected) &&
                     count(EccError::uncorrected, EccPeriod::since_load, ecc.uncorrected) &&
                     count(EccError::uncorrected, EccPeriod::lifetime, ecc.lifetime_uncorrected)) {
    health.ecc = ecc;
  }
  if (RemappedRows rows; nvml.ask("nvmlDeviceGetRemappedRows", card, &rows.corrected,
                                  &rows.uncorrected, &rows.is_pending, &rows.has_failed)) {
    health.remapped_rows = rows;
  }
  if (unsigned celsius = 0; health.temperature && nvml.ask("nvmlDeviceGetTemperatureThreshold",
                                                           card, Threshold::slowdown, &celsius)) {
    health.temperature->slowdown = celsius;
  }
}

}  // namespace

Health watch_health(const std::string& pci_address, const std::stop_token& stop) {
  const Nvml nvml;
  void* card = nullptr;
  // By address, because CUDA's UUID may be that of a MIG slice.
  nvml.require("nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &card);
  const auto count_replays = [&](unsigned& replays) {
    return nvml.ask("nvmlDeviceGetPcieReplayCounter", card, &replays);
  };

  Health health;
  unsigned before = 0;
  const bool counts_replays = count_replays(before);
  do {
    sample_load(nvml, card, health);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  } while (!stop.stop_requested());
  if (unsigned after = 0; counts_replays && count_replays(after))
    health.pcie_replays = after - before;
  read_lasting(nvml, card, health);
  return health;
}

}  // namespace gpubatch::gpu
