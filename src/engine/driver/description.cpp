#include "engine/driver/description.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "core/version.hpp"
#include "engine/command/options.hpp"
#include "engine/model/settings.hpp"

namespace gpubatch::engine {
namespace {

constexpr int description_format = 1;

Json describe_option(const Option& option, bool is_own) {
  Json json{
      {"name", option.name}, {"help", option.help}, {"own", is_own}, {"required", option.required}};
  if (!option.placeholder.empty()) json["value"] = option.placeholder;
  if (!option.default_value.empty()) json["default"] = option.default_value;
  if (option.names == Option::Names::input) json["names"] = "input";
  if (option.names == Option::Names::output) json["names"] = "output";
  return json;
}

std::string section(const std::string& heading, const std::vector<std::vector<std::string>>& rows) {
  return rows.empty() ? "" : fmt::format("\n{}:\n{}", heading, format_table(rows, "  "));
}

}  // namespace

std::string help_text(const Workload& workload) {
  std::string usage = workload.program();
  std::vector<std::vector<std::string>> operands;
  for (const Workload::Input& input : workload.inputs) {
    if (input.optional) continue;
    usage += ' ' + workload.placeholder_of(input);
    operands.push_back({workload.placeholder_of(input), input.help});
  }
  std::vector<std::vector<std::string>> results;
  for (const Workload::Result& result : workload.results)
    results.push_back({result.name, result.help});
  return fmt::format("Usage: [mpirun -n RANKS] {} [OPTION]...\n\n{}\n{}{}{}", usage,
                     workload.purpose, section("Inputs", operands), section("Results", results),
                     describe_options(option_groups(workload)));
}

Json describe(const Workload& workload) {
  Json json{{"format", description_format}, {"workload", workload.name},
            {"purpose", workload.purpose},  {"gpubatch", version},
            {"inputs", Json::array()},      {"options", Json::array()},
            {"results", Json::array()}};
  json["names_inputs"] = workload.find_inputs != nullptr;
  for (const Workload::Input& input : workload.inputs) {
    json["inputs"].push_back({{"name", input.name},
                              {"help", input.help},
                              {"optional", input.optional},
                              {"joins", !input.optional && workload.joins_operands()}});
  }
  const std::vector<OptionGroup> groups = option_groups(workload);
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) {
      json["options"].push_back(describe_option(option, &group == &groups.front()));
    }
  }
  for (const Workload::Result& result : workload.results) {
    json["results"].push_back({{"name", result.name}, {"help", result.help}});
  }
  return json;
}

}  // namespace gpubatch::engine
