#include "report/outputs.hpp"

#include <fmt/format.h>

#include "batch/words.hpp"
#include "core/csv.hpp"
#include "report/display.hpp"

namespace gpubatch::report {
namespace {

Settings csv_row(const RecordSource& source, const Case& each, const Point& point) {
  Settings row{{"run", source.path},
               {"name", source.job},
               {"site", source.site},
               {"workload", source.workload},
               {"point", std::to_string(point.number)},
               {"label", each.label},
               {"state", point.state},
               {"resumed", point.resumed ? "true" : "false"},
               {"ranks", point.ranks > 0 ? std::to_string(point.ranks) : ""},
               {"backend", point.backend},
               {"device", point.device}};
  const auto add = [&](const char* name, bool is_known, double value) {
    row.emplace_back(name, is_known ? fmt::format("{}", value) : "");
  };
  add("bytes", point.bytes > 0, point.bytes);
  add("operations", point.operations > 0, point.operations);
  for (const char* name : {"seconds", "total_seconds", "setup_seconds", "stream_seconds",
                           "kernel_seconds", "reduce_seconds", "checkpoint_seconds",
                           "write_seconds", "bytes_per_second", "operations_per_second"}) {
    const bool is_known = point.measures.contains(name);
    add(name, is_known, is_known ? point.measures.at(name) : 0);
  }

  const bool is_timed = !point.measures.empty();
  const Spread time = each.spread(compared_seconds).value_or(Spread{});
  add("median_seconds", is_timed, time.median);
  add("min_seconds", is_timed, time.least);
  add("max_seconds", is_timed, time.most);
  add("relative_time", is_timed && each.relative_time, each.relative_time.value_or(0));
  const bool scales = is_timed && each.scaling;
  const Scaling scaling = each.scaling.value_or(Scaling{});
  row.emplace_back("scaling", !scales ? "" : scaling.is_weak ? "weak" : "strong");
  add("base_ranks", scales, static_cast<double>(scaling.base_ranks));
  add("speedup", scales, scaling.speedup);
  add("efficiency", scales, scaling.efficiency);
  row.emplace_back("started", point.started);
  row.emplace_back("note", point.note);
  row.emplace_back("warnings", batch::join(point.warnings, " | "));

  for (const auto& [key, value] : each.sweep) row.emplace_back("sweep." + key, value);
  const auto add_known = [&](const char* name, const std::optional<double>& value) {
    if (value) add(name, true, *value);
  };
  if (point.requested.seconds) add_known("used.seconds", point.used.seconds);
  add_known("requested.seconds", point.requested.seconds);
  add_known("used.bytes", point.used.bytes);
  add_known("requested.bytes", point.requested.bytes);
  for (const auto& [key, value] : point.result) row.emplace_back("result." + key, value);
  return row;
}

}  // namespace

std::string to_csv(const RecordSources& sources) {
  batch::Words columns;
  std::vector<std::map<std::string, std::string>> rows(1);
  for (const RecordSource& source : sources) {
    for (const Case& each : source.cases) {
      for (const Point& point : each.points) {
        const Settings row = csv_row(source, each, point);
        for (const auto& cell : row) {
          if (rows.front().emplace(cell.first, cell.first).second) columns.push_back(cell.first);
        }
        rows.emplace_back(row.begin(), row.end());
      }
    }
  }
  std::stable_partition(columns.begin(), columns.end(),
                        [](const std::string& name) { return !name.starts_with("result."); });

  std::string csv;
  for (auto& row : rows) {
    batch::Words fields;
    for (const std::string& column : columns)
      fields.push_back(csv_cell(printable(row[column]), CsvCell::value));
    csv += batch::join(fields, ",") + '\n';
  }
  return csv;
}

}  // namespace gpubatch::report
