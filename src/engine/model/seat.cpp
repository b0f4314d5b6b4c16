#include "engine/model/seat.hpp"

#include <nlohmann/json.hpp>

namespace gpubatch::engine {

Json describe(const Seat& seat) {
  Json json{{"rank", seat.rank},
            {"host", seat.host},
            {"backend", seat.gpu ? "gpu" : "cpu"},
            {"device", seat.device},
            {"cores", format_cores(seat.cores)},
            {"threads", seat.threads}};
  if (seat.gpu) {
    json["gpu_index"] = seat.gpu->index;
    json["uuid"] = seat.gpu->uuid;
    json["pci_address"] = seat.gpu->pci_address;
    json["gpu_memory_bytes"] = seat.gpu->memory_bytes;
  }
  return json;
}

}  // namespace gpubatch::engine
