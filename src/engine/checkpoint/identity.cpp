#include "engine/checkpoint/identity.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "core/text.hpp"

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

/// The files that options name may move; their contents are described elsewhere.
bool names_a_file(const std::string& option, const Definition& definition, const Plan& plan) {
  return std::count(definition.inputs.begin(), definition.inputs.end(), "--" + option) > 0 ||
         std::any_of(plan.outputs.begin(), plan.outputs.end(),
                     [&](const OutputSpec& output) { return output.option == option; });
}

}  // namespace

Json identity_of(const Definition& definition, const Options& options, const Blueprint& blueprint,
                 const std::vector<Seat>& seats) {
  // A list of pairs, since an object that keeps its order is slow with thousands of files.
  Json identity = Json::array();
  const auto add = [&](const std::string& name, const std::string& value) {
    identity.push_back(Json::array({name, value}));
  };
  add("the workload", definition.name);
  for (const OptionGroup& group : option_groups(definition)) {
    for (const Option& option : group.options) {
      const std::string value = option.placeholder.empty() ? "given" : options.text(option.name);
      // Defaults are left out, so that a later release may add options.
      if (options.has(option.name) && option.affects_result && value != option.default_value &&
          !names_a_file(option.name, definition, blueprint.plan)) {
        add("--" + option.name, value);
      }
    }
  }
  for (size_t i = 0; i < blueprint.inputs.size(); ++i) {
    const auto& files = blueprint.inputs[i].files();
    for (size_t number = 0; number < files.size(); ++number) {
      const io::ArrayFile& file = files[number];
      add(fmt::format("file {} of input {}", number + 1, i + 1),
          fmt::format("{} ({} of {}, {} bytes, modified at {} ns)",
                      std::filesystem::path(file.path).filename().string() +
                          (file.dataset.empty() ? "" : ":" + file.dataset),
                      to_string(file.shape), name_of(file.dtype), file.stamp.bytes,
                      file.stamp.modified_nanoseconds));
    }
  }
  if (blueprint.plan.yield == Yield::slice && !options.has("output")) {
    add("a check without --output", options.has("verify") || options.has("expect") ? "given" : "");
  } else if (blueprint.plan.yield == Yield::slice) {
    add("the format of --output",
        to_lower(std::filesystem::path(options.text("output")).extension().string()));
  }
  add("the device", device_models(seats));
  add("the plan", fmt::format("{} tasks with partials of {} bytes", blueprint.plan.tasks,
                              blueprint.plan.partial_bytes));
  return Json::parse(to_text(identity));  // as it will read back, whatever bytes names have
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
      // The plan follows from the rest, so it is named last.
      if (before[name] != now[name] && (name != "the plan" || identity == &saved)) {
        return fmt::format("{} was {} and is now {}", name, shown(before[name]), shown(now[name]));
      }
    }
  }
  return std::nullopt;
}

}  // namespace gpubatch::engine
