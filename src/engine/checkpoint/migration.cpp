#include "engine/checkpoint/migration.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "engine/checkpoint/identity.hpp"

namespace gpubatch::engine {
namespace {

/// Release 0.1.0 saved one pass, of version 1 of a workload.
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

/// From "x.npy (96x4 of int8, 512 bytes, modified at 1700000000000000000 ns)".
Identity::InputFile file_of_format_2(const std::string& text) {
  const size_t name_end = text.rfind(" (");
  Identity::InputFile file{.name = text.substr(0, name_end)};
  const size_t shape_end = text.rfind(" of ");
  file.shape = text.substr(name_end + 2, shape_end - name_end - 2);
  std::istringstream words(text.substr(shape_end + 4));
  std::string word;
  std::getline(words, file.dtype, ',') >> file.bytes >> word >> word >> word >> file.nanoseconds;
  return file;
}

/// Up to release 0.2.0, an identity was a list of pairs of a phrase and a text.
Identity identity_of_format_2(const Json& pairs) {
  Identity identity;
  for (const Json& entry : pairs) {
    const auto name = entry.at(0).get<std::string>();
    const auto value = entry.at(1).get<std::string>();
    const auto input = [&]() -> Identity::Input& {
      return identity.inputs[std::stoul(name.substr(name.rfind(' ') + 1))];
    };
    if (name == "the workload") {
      identity.workload = value;
    } else if (name == "the workload's code") {
      identity.code = value;
    } else if (name == "the device") {
      identity.device = value;
    } else if (name.starts_with("--")) {
      identity.options[name.substr(2)] = value;
    } else if (name.starts_with("file ")) {  // "file 3 of input 1"
      input().files.push_back(file_of_format_2(value));
    } else if (name.starts_with("a sample ")) {  // "a sample of the values of input 1"
      input().sample = value;
    }
  }
  return identity;
}

// The rules below repeat those of release 0.1.0, and must never follow the workloads' own.

size_t chunk_items_in_format_1(const Job& job, size_t count, size_t item_bytes) {
  const size_t chunk = std::min(job.settings.chunk_bytes.value_or(32 * mib), 64 * gib);
  return std::clamp<size_t>(chunk / item_bytes, 1, count);
}

std::vector<size_t> pi_in_format_1(const Options& options) {
  return {std::clamp(std::bit_floor(options.count("samples") / 128), mib, 2 * gib)};
}

std::vector<size_t> cov_in_format_1(const Job& job) {
  const Shape& shape = job.inputs.at(0).shape();
  return {std::min(shape.rows(), std::max<size_t>(8192, 8 * mib / shape.columns()))};
}

/// Rows, columns and depth.
std::vector<size_t> matmul_in_format_1(const Job& job) {
  const Array& a = job.inputs.at(0);
  const Array& b = job.inputs.at(1);
  const size_t m = a.shape().rows();
  const size_t k = a.shape().columns();
  const size_t n = b.shape().columns();
  if (job.inputs.size() > 2 || is_float(result_type(a.dtype(), b.dtype()))) return {};
  const size_t largest = std::max({m * k, k * n, m * n});
  size_t area = std::max(largest / 64, 16 * kib) / 8;
  if (largest >= 64 * mib) area = m * n >= 64 * mib && k >= 4096 ? 2 * mib : mib / 2;
  if (const auto chunk = job.settings.chunk_bytes)
    area = std::clamp<size_t>(*chunk / (size_of(a.dtype()) + size_of(b.dtype())), 1, gib);
  const size_t edge = std::bit_floor(static_cast<size_t>(std::sqrt(static_cast<double>(area))));
  const auto stretched = [&](size_t length, size_t across) {
    return std::min(length, std::bit_floor(area / across));
  };
  const size_t rows = stretched(m, std::min(std::max(n, k), edge));
  const size_t columns = stretched(n, std::max(rows, std::min(k, edge)));
  return {rows, columns, stretched(k, std::max(rows, columns))};
}

/// Queries and codes.
std::vector<size_t> hamming_in_format_1(const Job& job, const Options& options) {
  const Array& database = job.inputs.front();
  const size_t codes = database.shape().rows();
  const size_t queries = job.inputs.back().shape().rows();
  const size_t code_bytes = round_up(database.shape().columns() * size_of(database.dtype()), 8);
  const size_t chunk =
      std::min(chunk_items_in_format_1(job, std::max(queries, codes), code_bytes), gib);
  if (!options.has("queries")) {
    const size_t side = std::min(std::clamp(std::bit_ceil(codes / 16), kib, 256 * kib), chunk);
    return {side, side};
  }
  if (options.has("all")) return {};
  const size_t k = options.has("k") ? std::min(options.count("k", 1), codes) : 1;
  const size_t tile = std::clamp<size_t>(2 * mib / k, 1, std::min({8 * kib, chunk, queries}));
  const size_t tiles = ceil_div(queries, tile);
  const size_t share = std::max(ceil_div(codes, ceil_div(64, tiles)), kib);
  return {tile, std::min({share, chunk * std::min(tiles, kib), 256 * gib / tile})};
}

}  // namespace

Json read_state(const StateFile& file) {
  Json state = Json::parse(file.text());
  if (file.format() < 2) state = from_format_1(state);
  if (file.format() < 3) state["identity"] = identity_of_format_2(state.at("identity"));
  return state;
}

std::vector<size_t> task_size_in_format_1(const Job& job, const CommandLine& command) {
  const std::string& name = command.workload.name;
  if (name == "matmul") return matmul_in_format_1(job);
  if (name == "hamming") return hamming_in_format_1(job, command.options);
  if (job.settings.chunk_bytes) return {};
  if (name == "pi") return pi_in_format_1(command.options);
  if (name == "cov") return cov_in_format_1(job);
  return {};
}

}  // namespace gpubatch::engine
