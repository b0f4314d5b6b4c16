#include "report/record.hpp"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "batch/words.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace gpubatch::report {
namespace {

/// Null if `json` is no object, or lacks the key.
const Json& member(const Json& json, const char* key) {
  static const Json absent;
  return json.contains(key) ? json[key] : absent;
}

double number_or_zero(const Json& json) { return json.is_number() ? json.get<double>() : 0; }

std::string text_of(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return value;
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  if (!value.is_array()) return value.dump();
  batch::Words items;
  for (const Json& item : value) items.push_back(text_of(item));
  return batch::join(items, ",");
}

void read_ranks(const Json& ranks, Point& point) {
  batch::Words devices;
  std::set<std::string> gpus;
  for (const Json& rank : ranks) {
    const std::string device = text_of(member(rank, "device"));
    if (!batch::is_among(device, devices)) devices.push_back(device);
    if (rank.contains("uuid")) gpus.insert(text_of(rank["uuid"]));
    point.backend = text_of(member(rank, "backend"));
  }
  point.ranks = ranks.size();
  point.device = batch::join(devices, " + ");
  if (!gpus.empty() && gpus.size() < point.ranks) {
    point.note = fmt::format("{} ranks share {}", point.ranks, counted(gpus.size(), "GPU"));
  }
}

void read_times(const Json& record, Point& point) {
  const Json& seconds = record.at("seconds");
  point.measures["total_seconds"] = seconds.at("total");
  // The trials of `devices --test` lie outside the phases, which time only a moment's kernel.
  if (point.is_command() || !slowest_trial_rates(record).empty()) {
    point.measures[compared_seconds] = seconds["total"];
    return;
  }
  for (const char* phase : {"setup", "stream", "kernel", "reduce", "checkpoint", "write"}) {
    point.measures[std::string(phase) + "_seconds"] = seconds.value(phase, 0.0);
  }
  point.measures[compared_seconds] =
      point.measures["stream_seconds"] + point.measures["reduce_seconds"];
  // A rate of 0 means that the workload has none, as pi reads no bytes.
  for (const char* name : {"bytes_per_second", "operations_per_second"}) {
    const double rate = number_or_zero(member(member(record, "rates"), name));
    if (rate > 0) point.measures[name] = rate;
  }
  for (const Json& rank : member(record, "ranks")) {
    point.rank_times.push_back(
        {rank.value("host", ""), rank.value("seconds", 0.0), rank.value("kernel_seconds", 0.0)});
  }
}

Histogram histogram_of(const Json& result) {
  constexpr size_t most_counts = 256;
  const Json& bins = result.at("histogram");
  const size_t together = ceil_div(bins.size(), most_counts);
  Histogram histogram{
      result.at("histogram_low"),
      result.at("histogram_high"),
      bins.size(),
      together,
      std::vector<double>(ceil_div(bins.size(), together)),
      result.value("histogram_below", size_t{0}) + result.value("histogram_above", size_t{0})};
  for (size_t i = 0; i < bins.size(); ++i) histogram.counts[i / together] += bins[i].get<double>();
  return histogram;
}

MatrixFile matrix_of(const Json& record, const std::filesystem::path& folder) {
  const std::filesystem::path written_in = record.value("folder", "");
  const auto written = written_in / text_of(record["options"]["output"]);
  const Json& trace = member(record["result"], "trace");
  std::string dtype = "float64";
  for (const Json& output : member(record, "outputs")) {
    if (member(output, "path") == record["options"]["output"]) dtype = output.value("dtype", dtype);
  }
  return {{folder / written.lexically_relative(written_in), folder / written.filename(), written},
          record["result"].at("columns"),
          trace.is_number() ? std::optional(trace.get<double>()) : std::nullopt,
          record["options"].contains("correlation"),
          dtype};
}

void add_single_values(const Json& object, const std::string& prefix, size_t depth,
                       Settings& values) {
  constexpr size_t most_depth = 4;
  for (const auto& entry : object.items()) {
    const Json& value = entry.value();
    if (!value.is_structured()) values.emplace_back(prefix + entry.key(), text_of(value));
    if (value.is_object() && depth < most_depth) {
      add_single_values(value, prefix + entry.key() + '.', depth + 1, values);
    }
  }
}

Usage usage_in(const Json& record) {
  Usage used;
  if (const Json& total = member(member(record, "seconds"), "total"); total.is_number())
    used.seconds = total;
  double peak = number_or_zero(member(record, "peak_host_bytes"));
  for (const Json& rank : member(record, "ranks")) {
    peak = std::max(peak, number_or_zero(member(rank, "peak_host_bytes")));
  }
  if (peak > 0) used.bytes = peak;
  return used;
}

void read_result(const Json& record, const std::filesystem::path& folder, Point& point) {
  const Json& result = record.at("result");
  if (result.is_object()) {
    add_single_values(result, "", 1, point.result);
  } else if (!result.is_structured()) {
    point.result.emplace_back("value", text_of(result));
  }
  if (point.is_command()) return;

  for (const auto& [trial, rate] : slowest_trial_rates(record)) {
    point.result.emplace_back(trial, text_of(rate));
  }
  point.lists_devices = lists_devices(record);
  point.result_hash = std::hash<std::string>{}(result.dump());
  if (!member(result, "histogram").empty()) point.histogram = histogram_of(result);
  constexpr size_t most_components = 100;
  for (const Json& ratio : member(result, "explained_variance_ratio")) {
    if (!ratio.is_number() || point.explained_variance.size() == most_components) break;
    point.explained_variance.push_back(ratio);
  }
  if (result.contains("trace") && member(result, "columns").is_number_unsigned() &&
      member(record, "options").contains("output")) {
    point.matrix = matrix_of(record, folder);
  }
}

Point point_of(const Json& record, const std::filesystem::path& folder) {
  Point point;
  point.workload = record.at("workload");
  point.state = record.at("status");
  point.started = text_of(member(record, "started"));
  point.warnings = record.value("warnings", batch::Words{});
  point.bytes = number_or_zero(member(member(record, "plan"), "bytes"));
  point.operations = number_or_zero(member(member(record, "plan"), "operations"));
  point.options = settings_of(member(record, "options"));
  std::erase_if(point.options, [&](const auto& option) {
    return batch::is_among(option.first, {"checkpoint", "device", "distinct-gpus", "expect-ranks",
                                          "json", "output", "quiet", "record", "time-limit"}) ||
           std::ranges::any_of(member(record, "outputs"), [&](const Json& output) {
             return member(output, "path") == option.second;
           });
  });
  read_ranks(member(record, "ranks"), point);
  point.used = usage_in(record);

  const Json& tasks = member(record, "tasks");
  if (point.state == "complete") {
    read_times(record, point);
    read_result(record, folder, point);
  } else if (point.state == "stopped" && tasks.contains("done")) {
    point.note =
        fmt::format("{} of {} tasks are done", text_of(tasks["done"]), text_of(tasks.at("total")));
  } else {
    point.note = text_of(member(record, "error"));
    if (record.contains("missed")) read_result(record, folder, point);
  }
  if (number_or_zero(member(tasks, "resumed")) > 0) point.mark_resumed();
  return point;
}

}  // namespace

bool lists_devices(const Json& record) {
  const Json::json_pointer first("/result/devices/0");
  return record.contains(first) && record[first].is_object() &&
         record.value("workload", Json()) != "command";
}

std::map<std::string, double> slowest_trial_rates(const Json& record) {
  const Json::json_pointer devices("/result/devices");
  std::map<std::string, double> slowest;
  if (!lists_devices(record)) return slowest;
  for (const Json& device : record[devices]) {
    for (const std::string unit : {"gb_per_second", "tflops"}) {
      if (!device.contains(unit)) continue;
      for (const auto& trial : device[unit].items()) {
        if (!trial.value().is_number()) continue;
        const double rate = trial.value();
        double& least = slowest.try_emplace(unit + '.' + trial.key(), rate).first->second;
        least = std::min(least, rate);
      }
    }
  }
  return slowest;
}

Settings settings_of(const Json& object) {
  Settings settings;
  for (const auto& entry : object.items()) {
    settings.emplace_back(entry.key(), text_of(entry.value()));
  }
  return settings;
}

Point read_record(const std::filesystem::path& path) {
  const File file = File::open(path);
  try {
    const Json record = Json::parse(std::ifstream(path));
    if (record.at("format") != 1) {
      throw InputError(fmt::format("{} has format {}, and this gpubatch reads format 1",
                                   file.name(), text_of(record["format"])));
    }
    return point_of(record, path.parent_path());
  } catch (const Json::exception& error) {
    throw InputError(
        fmt::format("{} is not a record, or is damaged: {}", file.name(), error.what()));
  }
}

}  // namespace gpubatch::report
