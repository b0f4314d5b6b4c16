#include "core/cores.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <tuple>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch {
namespace {

using CoreMask = std::array<cpu_set_t, 8>;
constexpr size_t most_cores = sizeof(CoreMask) * 8;

std::string first_line_of(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

long topology_of(size_t core, std::string_view property) {
  long value = 0;
  std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", core, property)) >> value;
  return value;
}

}  // namespace

Cores allowed_cores(int process) {
  CoreMask mask{};
  if (sched_getaffinity(process, sizeof(mask), mask.data()) != 0) {
    throw Error("cannot find which cores may be used: " + errno_text());
  }
  Cores cores;
  for (size_t core = 0; core < most_cores; ++core) {
    if (CPU_ISSET_S(core, sizeof(mask), mask.data())) cores.push_back(core);
  }
  return cores;
}

void bind_to(const Cores& cores) {
  CoreMask mask{};
  for (const size_t core : cores) CPU_SET_S(core, sizeof(mask), mask.data());
  if (sched_setaffinity(0, sizeof(mask), mask.data()) != 0) {
    throw Error(fmt::format("cannot bind to cores {}: {}", format_cores(cores), errno_text()));
  }
}

Cores cores_near(const std::string& pci_address) {
  return parse_cores(first_line_of("/sys/bus/pci/devices/" + pci_address + "/local_cpulist"));
}

Cores share_of(const Cores& cores, size_t shares, size_t index) {
  if (shares == 1) return cores;
  if (shares >= cores.size()) return {cores[index % cores.size()]};
  std::vector<std::tuple<long, long, size_t>> places;
  for (const size_t core : cores) {
    places.emplace_back(topology_of(core, "physical_package_id"), topology_of(core, "core_id"),
                        core);
  }
  std::sort(places.begin(), places.end());
  const Range range = even_share({0, cores.size()}, shares, index);
  Cores share;
  for (size_t i = range.first; i < range.end(); ++i) share.push_back(std::get<2>(places[i]));
  std::sort(share.begin(), share.end());
  return share;
}

std::string format_cores(const Cores& cores) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(cores[first])
                                 : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return fmt::format("{}", fmt::join(runs, ","));
}

Cores parse_cores(const std::string& text) {
  Cores cores;
  if (text.empty()) return cores;
  for (const std::string_view run : split(text, ',')) {
    const auto ends = split(run, '-');
    const size_t last = parse_count(ends.back());
    for (size_t core = parse_count(ends.front()); core <= last; ++core) cores.push_back(core);
  }
  return cores;
}

}  // namespace gpubatch
