#include "engine/checkpoint/identity.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "core/hash.hpp"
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

std::string device_models(const std::vector<Placement>& placements) {
  std::set<std::string> models;
  for (const Placement& placement : placements) models.insert(placement.device);
  return fmt::format("{}{}", fmt::join(models, ", "),
                     placements.front().gpu ? "" : processor_model());
}

constexpr const char* device_entry = "the device";
constexpr std::string_view sample_entry = "a sample of the values of input ";

/// Names, sizes and times can all be the same for other data. Checkpoints store this, so the places
/// that it reads must never change.
std::string hash_of_sample(const Array& input) {
  constexpr size_t places = 32;
  constexpr size_t run = 1024;
  const size_t elements = input.shape().elements();
  const size_t count = std::min(run, elements);
  std::vector<std::byte> bytes(count * size_of(input.dtype()));
  Hasher hasher;
  for (size_t i = 0; i < places; ++i) {
    input.read({static_cast<size_t>(Uint128{elements - count} * i / (places - 1)), count},
               bytes.data());
    hasher.add(bytes);
  }
  return fmt::format("{:016x}", hasher.value());
}

/// A copy to Lustre keeps only the whole seconds of a file's time.
std::string_view without_fraction(std::string_view entry) {
  constexpr size_t digits = 9;
  constexpr std::string_view end = " ns)";
  if (!entry.ends_with(end)) return entry;
  const size_t time = entry.rfind(' ', entry.size() - end.size() - 1) + 1;
  return entry.substr(0, std::max(time, entry.size() - end.size() - digits));
}

/// An identity, less what depends on how its files are read.
struct Invocation {
  Json options = Json::array();
  std::multiset<std::string> files;  ///< each with its input, size and time

  explicit Invocation(const Json& identity) {
    for (const Json& entry : identity) {
      const auto name = entry[0].get<std::string>();
      if (name.starts_with(sample_entry)) continue;
      if (!name.starts_with("file ")) {
        options.push_back(entry);
        continue;
      }
      std::string file(without_fraction(entry[1].get_ref<const std::string&>()));
      const size_t shape = file.rfind(" (");
      files.insert(name.substr(name.find(" of ")) + ' ' +
                   file.erase(shape, file.find(", ", shape) - shape));
    }
  }
};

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

Json identity_of(const Job& job, const std::vector<Placement>& placements) {
  Json identity = identity_of(job.settings);
  // Inputs are numbered as they are declared, so that one optional input cannot pass for another.
  auto input = job.inputs.begin();
  for (size_t i = 0; input != job.inputs.end(); ++i) {
    if (!job.workload().find_inputs && !job.is_given(job.workload().inputs[i])) continue;
    const io::Manifest& files = input->manifest();
    for (size_t number = 0; number < files.shards.size(); ++number) {
      const io::ArrayFile file = files.file(number);
      add(identity, fmt::format("file {} of input {}", number + 1, i + 1),
          fmt::format("{} ({} of {}, {} bytes, modified at {} ns)",
                      std::filesystem::path(file.path).filename().string() +
                          (file.member.empty() ? "" : ":" + file.member),
                      to_string(file.shape), name_of(file.dtype), file.stamp.bytes,
                      file.stamp.modified_nanoseconds));
    }
    add(identity, fmt::format("{}{}", sample_entry, i + 1), hash_of_sample(*input++));
  }
  add(identity, device_entry, device_models(placements));
  return Json::parse(to_text(identity));  // as it will read back, whatever bytes names have
}

bool is_on_same_files(const Json& saved, const Json& current, bool allows_more) {
  const Invocation before(saved);
  const Invocation now(current);
  return !first_change(before.options, now.options) &&
         (allows_more ? std::ranges::includes(now.files, before.files) : now.files == before.files);
}

std::string device_in(const Json& identity) {
  for (const Json& entry : identity) {
    if (entry[0] == device_entry) return entry[1];
  }
  return {};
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
      // Release 0.1.0 took no sample.
      if (name == device_entry || (name.starts_with(sample_entry) && before[name].empty()))
        continue;
      if (without_fraction(before[name]) != without_fraction(now[name])) {
        return fmt::format("{} was {} and is now {}", name, shown(before[name]), shown(now[name]));
      }
    }
  }
  return std::nullopt;
}

}  // namespace gpubatch::engine
