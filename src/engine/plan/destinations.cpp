#include "engine/plan/destinations.hpp"

#include <fmt/format.h>

#include "io/format.hpp"
#include "io/output/output_array.hpp"

namespace gpubatch::engine {
namespace {

bool same_file(const std::filesystem::path& left, const std::filesystem::path& right) {
  std::error_code absent;
  return std::filesystem::equivalent(left, right, absent) ||
         (left.filename() == right.filename() &&
          std::filesystem::equivalent(folder_of(left), folder_of(right), absent));
}

bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder) {
  std::error_code unknown;
  const auto resolved = [&](const std::filesystem::path& it) {
    return (std::filesystem::weakly_canonical(std::filesystem::absolute(it), unknown) / "")
        .string();
  };
  return resolved(path).starts_with(resolved(folder));
}

/// All that is in the folder of an output goes when that is replaced.
void require_own_folder(const std::string& option, const Job& job, const CommandLine& command) {
  const std::filesystem::path folder = job.settings.destination_of(option).path;
  std::vector<std::string> others{"expect", "record", "checkpoint", "spill-dir"};
  for (const auto& output : job.settings.output_files) others.push_back(output.first);
  for (const std::string& other : others) {
    if (other != option && command.options.has(other) &&
        lies_in(io::split_member(command.options.text(other)).first, folder))
      throw InputError(fmt::format("--{} would replace what --{} names", option, other));
  }
  if (std::error_code absent; !std::filesystem::exists(folder, absent)) return;
  for (const io::InputArray& input : job.inputs) {
    for (const io::Manifest::Shard& file : input.manifest().shards) {
      if (lies_in(file.path, folder))
        throw InputError(fmt::format("--{} would replace the input {}", option, file.path));
    }
  }
}

void require_own_file(const std::string& option, const std::vector<std::string>& others,
                      const Options& options, const Job& job) {
  const std::string path = options.text(option);
  for (const std::string& other : others) {
    if (same_file(path, options.text(other))) {
      throw InputError(fmt::format("--{} and --{} both name {}", other, option, path));
    }
  }
  if (!stamp_of(path)) return;
  for (const io::InputArray& input : job.inputs) {
    for (const io::Manifest::Shard& file : input.manifest().shards) {
      if (same_file(path, file.path)) {
        throw InputError(fmt::format("--{} would replace the input {}", option, file.path));
      }
    }
  }
}

}  // namespace

void check_destinations(const Job& job, const CommandLine& command) {
  const Options& options = command.options;
  std::vector<std::string> spoken_for;
  if (options.has("expect")) spoken_for.emplace_back("expect");
  const auto check = [&](const std::string& option, const auto& require_fit_path) {
    if (!options.has(option)) return;
    blaming_option(option, [&] {
      require_fit_path(options.text(option));
      require_own_file(option, spoken_for, options, job);
    });
    spoken_for.push_back(option);
  };
  for (const Option& option : command.workload.options) {
    if (option.names != Option::Names::output) continue;
    // Whether there is room for it shows once its shape is known.
    check(option.name, [&](const auto&) {
      const io::Destination destination = job.settings.destination_of(option.name);
      if (io::is_zarr_name(destination.path)) require_own_folder(option.name, job, command);
      io::check_output(destination, DType::uint8, Shape({0}));
    });
  }
  check("record", [](const auto& path) { require_writable(path); });
}

}  // namespace gpubatch::engine
