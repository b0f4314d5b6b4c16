#include "engine/driver/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::engine {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr size_t most_listed = 10;

std::string cell(const Json& value, int digits = 15) {
  if (value.is_null()) return "nan";
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return fmt::format("{:.{}g}", value.get<double>(), digits);
  if (!value.is_array()) return value.dump();
  std::string text;
  for (size_t i = 0; i < std::min(value.size(), most_listed); ++i)
    text += fmt::format("{}{}", i > 0 ? " " : "", cell(value[i], 6));
  return fmt::format("[{}{}]", text, value.size() > most_listed ? " ..." : "");
}

std::string short_list(const Json& list) {
  std::string text;
  for (size_t i = 0; i < std::min(list.size(), most_listed); ++i) text += cell(list[i], 6) + ' ';
  return text + (list.size() > most_listed ? fmt::format("... ({} in all)", list.size()) : "");
}

std::string shape_text(const Json& axes) {
  std::string text;
  for (const Json& length : axes)
    text += fmt::format("{}{}", text.empty() ? "" : "x", length.is_null() ? "?" : cell(length));
  return text.empty() ? "scalar" : text;
}

/// One row for each object, and a column for each plain key that any of them has.
Rows table_of_objects(const Json& objects) {
  std::vector<std::string> keys;
  for (const Json& object : objects) {
    for (const auto& item : object.items()) {
      if (!item.value().is_object() &&
          (item.value().is_primitive() || item.key() == "shape" || item.key() == "keys" ||
           item.key() == "value" || item.key() == "dates") &&
          std::count(keys.begin(), keys.end(), item.key()) == 0) {
        keys.push_back(item.key());
      }
    }
  }
  Rows rows{keys};
  for (const Json& object : objects) {
    rows.emplace_back();
    for (const std::string& key : keys) rows.back().push_back(cell(object.value(key, Json("-"))));
  }
  return rows;
}

/// The objects within objects get tables of their own, in which the first key names the row.
std::string tables_of_objects(const Json& objects) {
  Json parts = Json::object();
  for (const Json& object : objects) {
    for (const auto& item : object.items()) {
      if (!item.value().is_object()) continue;
      parts[item.key()].push_back({{object.begin().key(), object.front()}});
      parts[item.key()].back().update(item.value());
    }
  }
  std::string text = format_table(table_of_objects(objects), "  ") + '\n';
  for (const auto& part : parts.items()) {
    text +=
        fmt::format("  {}\n{}\n", part.key(), format_table(table_of_objects(part.value()), "    "));
  }
  return text;
}

/// Lists of one length, side by side.
Rows table_of_lists(const Json& result, const std::vector<std::string>& keys) {
  Rows rows{keys};
  rows.front().insert(rows.front().begin(), "");
  const size_t length = result[keys.front()].size();
  for (size_t i = 0; i < std::min(length, most_listed); ++i) {
    rows.push_back({std::to_string(i)});
    for (const std::string& key : keys) rows.back().push_back(cell(result[key][i], 8));
  }
  if (length > most_listed) rows.push_back({"...", fmt::format("{} in all", length)});
  return rows;
}

std::string result_text(const Json& result) {
  Rows lines;
  std::string tables;
  for (auto entry = result.begin(); entry != result.end();) {
    std::vector<std::string> keys{entry.key()};
    const Json& value = *entry++;
    if (!value.is_array()) {
      lines.push_back({keys[0], cell(value)});
    } else if (keys[0] == "shape") {
      lines.push_back({keys[0], shape_text(value)});
    } else if (!value.empty() && value.front().is_object()) {
      tables += tables_of_objects(value);
    } else {
      for (; entry != result.end() && entry->is_array() && entry->size() == value.size(); ++entry) {
        keys.push_back(entry.key());
      }
      if (keys.size() == 1 && !value.empty() && value.front().is_array()) {
        for (size_t i = 0; i < std::min(value.size(), most_listed); ++i)
          lines.push_back({i == 0 ? keys[0] : "", cell(value[i])});
        if (value.size() > most_listed)
          lines.push_back({"", fmt::format("... ({} in all)", value.size())});
        continue;
      }
      if (keys.size() == 1) lines.push_back({keys[0], short_list(value)});
      if (keys.size() > 1) tables += format_table(table_of_lists(result, keys), "  ") + '\n';
    }
  }
  return (lines.empty() ? "" : format_table(lines, "  ") + '\n') + tables;
}

std::string array_text(const std::string& name, const Json& array) {
  return fmt::format("{} ({} of {})", name, shape_text(array["shape"]), cell(array["dtype"]));
}

void add_file_lines(const Json& record, Rows& lines) {
  for (const Json& input : record["inputs"]) {
    const Json& files = input["files"];
    const size_t count = input["file_count"];
    const std::string more = count > 1 ? " and " + counted(count - 1, "more file") : "";
    lines.push_back({"input", array_text(cell(files[0]["path"]) + more, input)});
  }
  for (const Json& output : record["outputs"]) {
    lines.push_back({"output", array_text(cell(output["path"]), output)});
  }
}

void add_plan_lines(const Json& record, Rows& lines) {
  const Json& plan = record["plan"];
  const bool on_gpu = plan["backend"] == "gpu";
  lines.push_back({"plan", fmt::format("{} on the {}, {} at a time, {}",
                                       counted(record["tasks"]["total"], "task"),
                                       on_gpu ? "GPU" : "CPU", cell(plan["lanes"]),
                                       counted(plan["threads"], on_gpu ? "reader" : "thread"))});
  lines.push_back(
      {"memory", format_size(plan["host_bytes"]) + " on the host" +
                     (on_gpu ? ", " + format_size(plan["gpu_bytes"]) + " on the GPU" : "") +
                     ", per rank"});
}

void add_run_lines(const Json& record, Rows& lines) {
  std::set<std::string> hosts;
  std::set<std::string> devices;
  for (const Json& rank : record["ranks"]) {
    hosts.insert(cell(rank["host"]));
    devices.insert(cell(rank["device"]));
  }
  const Json& plan = record["plan"];
  lines.push_back(
      {"ran on", fmt::format("{} on {}: {}, {} each", counted(record["ranks"].size(), "rank"),
                             counted(hosts.size(), "host"), fmt::join(devices, ", "),
                             counted(plan["threads"], "thread"))});
  lines.push_back({"chosen", cell(plan["backend_reason"])});
  const size_t resumed = record["tasks"]["resumed"];
  lines.push_back(
      {"work",
       fmt::format("{} in {}{}, by {}{}",
                   counted(record["tasks"]["done"].get<size_t>() - resumed, "task"),
                   counted(plan["rounds"], "round"),
                   plan["passes"] > 1 ? fmt::format(" of {} passes", cell(plan["passes"])) : "",
                   cell(plan["distribute"]),
                   resumed > 0 ? fmt::format(", after {} from the checkpoint", resumed) : "")});

  if (plan["passes"] > 1 && !record["inputs"].empty()) {
    lines.push_back(
        {"read", fmt::format("{} from storage, of which {} stayed resident",
                             format_size(plan["bytes_read"]),
                             format_size(std::min(plan["resident_bytes"], plan["bytes_read"])))});
  }

  const Json& rates = record["rates"];
  const std::string operations = format_rate(rates["operations_per_second"], "op");
  lines.push_back({"rate", plan["bytes"] == 0
                               ? operations
                               : format_rate(rates["bytes_per_second"], "B") + ", " + operations});
  const auto phase = [&](const char* name) { return format_duration(record["seconds"][name]); };
  lines.push_back({"time", fmt::format("{}: set-up {}, stream {} (kernels {}), reduce {}, write {}",
                                       phase("total"), phase("setup"), phase("stream"),
                                       phase("kernel"), phase("reduce"), phase("write"))});
}

void add_check_lines(const Json& record, Rows& lines) {
  const Json checks = record.value("checks", Json::object());
  for (const auto& check : checks.items()) {
    lines.push_back({check.key(), fmt::format("{}: worst relative error {} in {}",
                                              check.value()["passed"] == true ? "passed" : "FAILED",
                                              cell(check.value()["worst_error"], 2),
                                              counted(check.value()["compared"], "value"))});
  }
}

}  // namespace

std::string summarise(const Json& record) {
  const bool ran = !record["ranks"].empty();
  Rows lines;
  add_file_lines(record, lines);
  if (record.contains("plan")) (ran ? add_run_lines : add_plan_lines)(record, lines);
  add_check_lines(record, lines);
  return fmt::format("gpubatch {}{}\n{}{}", cell(record["workload"]), ran ? "" : " (dry run)",
                     result_text(record["result"]), format_table(lines, "  "));
}

}  // namespace gpubatch::engine
