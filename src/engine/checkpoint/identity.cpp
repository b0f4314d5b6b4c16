#include "engine/checkpoint/identity.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "engine/checkpoint/own_code.hpp"

namespace gpubatch::engine {
namespace {

/// OpenBLAS picks its kernels, and so its bits, by this.
std::string processor_model() {
  std::ifstream cpus("/proc/cpuinfo");
  for (std::string line; std::getline(cpus, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 1);
  }
  return {};
}

std::string device_models(const std::vector<Seat>& seats) {
  std::set<std::string> models;
  for (const Seat& seat : seats) models.insert(seat.device);
  return fmt::format("{}{}", fmt::join(models, ", "), seats.front().gpu ? "" : processor_model());
}

void add(Json& identity, const std::string& name, const std::string& value) {
  identity.push_back(Json::array({name, value}));
}

}  // namespace

// A list of pairs, since an object that keeps its order is slow with thousands of files.
Json identity_of(const Settings& settings) {
  const Workload& workload = settings.workload;
  const Options& options = settings.options;
  Json identity = Json::array();
  add(identity, "the workload", workload.name);
  add(identity, "the workload's code",
      workload.version ? fmt::format("version {}", *workload.version)
                       : fmt::format("build {:016x}", hash_of_own_code()));
  for (const OptionGroup& group : option_groups(workload)) {
    for (const Option& option : group.options) {
      const std::string value = option.placeholder.empty() ? "given" : options.text(option.name);
      // Defaults are left out, so that a later release may add options. Files may move.
      if (options.has(option.name) && option.affects_result && value != option.default_value &&
          option.names == Option::Names::nothing) {
        add(identity, "--" + option.name, value);
      }
    }
  }
  return identity;
}

Json identity_of(const Job& job, const std::vector<Seat>& seats) {
  Json identity = identity_of(job.settings);
  // Inputs are numbered as they are declared, so that one optional input cannot pass for another.
  auto input = job.inputs.begin();
  for (size_t i = 0; input != job.inputs.end(); ++i) {
    if (!job.workload().find_inputs && !job.is_given(job.workload().inputs[i])) continue;
    const io::Manifest& files = (input++)->manifest();
    for (size_t number = 0; number < files.shards.size(); ++number) {
      const io::ArrayFile file = files.file(number);
      add(identity, fmt::format("file {} of input {}", number + 1, i + 1),
          fmt::format("{} ({} of {}, {} bytes, modified at {} ns)",
                      std::filesystem::path(file.path).filename().string() +
                          (file.member.empty() ? "" : ":" + file.member),
                      to_string(file.shape), name_of(file.dtype), file.stamp.bytes,
                      file.stamp.modified_nanoseconds));
    }
  }
  add(identity, "the device", device_models(seats));
  return Json::parse(to_text(identity));  // as it will read back, whatever bytes names have
}

bool was_float64(const Json& identity, size_t input) {
  const std::string name = fmt::format("file 1 of input {}", input + 1);
  return std::ranges::any_of(identity, [&](const Json& entry) {
    return entry[0] == name &&
           entry[1].get<std::string>().find(" of float64, ") != std::string::npos;
  });
}

std::optional<std::string> first_change(const Json& saved, const Json& current) {
  const auto by_name = [](const Json& identity) {
    std::map<std::string, std::string> values;
    for (const Json& entry : identity)
      values[entry[0].get<std::string>()] = entry[1].get<std::string>();
    return values;
  };
  auto before = by_name(saved);
  auto now = by_name(current);
  const auto shown = [](const std::string& value) { return value.empty() ? "not given" : value; };
  for (const Json* identity : {&current, &saved}) {
    for (const Json& entry : *identity) {
      const auto name = entry[0].get<std::string>();
      if (before[name] != now[name]) {
        return fmt::format("{} was {} and is now {}", name, shown(before[name]), shown(now[name]));
      }
    }
  }
  return std::nullopt;
}

}  // namespace gpubatch::engine
