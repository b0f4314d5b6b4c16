#include "engine/checkpoint/format_1.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

namespace gpubatch::engine {

Json from_format_1(const Json& state) {
  Json identity = Json::array();
  Json pass{{"tasks_done", state.at("tasks_done")}, {"subtrees", state.at("subtrees")}};
  for (const Json& entry : state.at("identity")) {
    const auto name = entry.at(0).get<std::string>();
    const auto value = entry.at(1).get<std::string>();
    if (name == "the plan") {  // "8 tasks with partials of 64 bytes"
      size_t tasks = 0;
      size_t bytes = 0;
      std::string word;
      std::istringstream(value) >> tasks >> word >> word >> word >> word >> bytes;
      pass.update({{"tasks", tasks}, {"partial_bytes", bytes}});
    } else if (name == "the format of --output") {
      pass["arrays"]["output"]["format"] = value;
    } else if (name == "a check without --output") {
      pass["arrays"]["output"]["format"] = value.empty() ? "not given" : "only checked";
    } else {
      identity.push_back(entry);
    }
  }
  identity.push_back(Json::array({"the workload's code", "version 1"}));
  if (state.contains("output_checksum")) {
    pass["arrays"]["output"]["checksum"] = state["output_checksum"];
  }
  if (state.contains("matches")) {
    pass["matches"] = {{"count", state["matches"]}, {"checksum", state.at("matches_checksum")}};
  }
  return {{"identity", identity}, {"steps", Json::array({pass})}};
}

}  // namespace gpubatch::engine
