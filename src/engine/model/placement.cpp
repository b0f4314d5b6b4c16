#include "engine/model/placement.hpp"

#include <nlohmann/json.hpp>

namespace gpubatch::engine {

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
