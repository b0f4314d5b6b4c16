#include "engine/command/workload.hpp"

#include <algorithm>
#include <cctype>

namespace gpubatch::engine {

bool Workload::joins_operands() const {
  return std::ranges::count(inputs, false, &Input::optional) == 1;
}

std::string Workload::placeholder_of(const Input& input) const {
  std::string text = input.name;
  for (char& letter : text) {
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  }
  return joins_operands() && !input.optional ? text + "..." : text;
}

std::string Workload::main_output() const {
  const auto first = std::ranges::find(options, Option::Names::output, &Option::names);
  const bool has_usual = std::ranges::count(options, "output", &Option::name) > 0;
  return has_usual || first == options.end() ? "output" : first->name;
}

Option output_option(const std::string& what, const std::string& name) {
  return {.name = name,
          .placeholder = "FILE",
          .help = "write " + what + " to a file: .npy, .csv, .nc, .zarr, .parquet and more",
          .names = Option::Names::output};
}

void pick_columns_of_first_only(Options& options, const std::string& input) {
  const std::string columns = options.text("columns");
  if (options.has(input) && !columns.empty() && columns.find(';') == std::string::npos)
    options.replace("columns", columns + ';');
}

Option input_option(const std::string& name, const std::string& placeholder,
                    const std::string& help) {
  return {.name = name, .placeholder = placeholder, .help = help, .names = Option::Names::input};
}

Json describe(const Placement& placement) {
  Json json{{"rank", placement.rank},
            {"host", placement.host},
            {"backend", placement.gpu ? "gpu" : "cpu"},
            {"device", placement.device},
            {"cores", format_cores(placement.cores)},
            {"threads", placement.threads}};
  if (placement.gpu) {
    json["gpu_index"] = placement.gpu->index;
    json["uuid"] = placement.gpu->uuid;
    json["pci_address"] = placement.gpu->pci_address;
    json["gpu_memory_bytes"] = placement.gpu->memory_bytes;
  }
  return json;
}

}  // namespace gpubatch::engine
