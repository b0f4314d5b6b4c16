#include "report/table.hpp"

#include <fmt/format.h>

#include <cctype>
#include <functional>

#include "batch/words.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "report/display.hpp"

namespace gpubatch::report {
namespace {

using Cell = std::function<std::string(const Case&)>;

Cell median_cell(const std::string& measure, std::string_view unit, double scale = 1) {
  return [=](const Case& each) {
    const auto spread = each.spread(measure);
    return spread ? format_quantity(spread->median * scale, unit) : "";
  };
}

std::string time_cell(const Case& each) {
  const auto time = each.spread(compared_seconds);
  if (!time) return "";
  // A command is timed in whole seconds.
  return time->median == 0 && each.typical().is_command() ? "<1 s"
                                                          : format_quantity(time->median, "s");
}

std::string spread_cell(const Case& each) {
  const auto time = each.spread(compared_seconds);
  if (each.timed_points() < 2 || time->median == 0) return "";
  return fmt::format("-{:.0f}% +{:.0f}%", 100 * (1 - time->least / time->median),
                     100 * (time->most / time->median - 1));
}

std::string efficiency_cell(const Case& each) {
  if (!each.scaling) return "";
  return fmt::format("{:.0f}% {}", 100 * each.scaling->efficiency,
                     each.scaling->is_weak ? "weak" : "strong");
}

std::string result_cell(const Case& each) {
  constexpr size_t most_letters = 60;
  batch::Words values;
  for (const auto& [key, value] : each.typical().result) {
    const auto spread = each.spread("result." + key);
    const bool varies = spread && spread->least != spread->most;
    values.push_back(key + '=' + (varies ? fmt::format("{:.6g}", spread->median) : value));
  }
  return shortened(batch::join(values, " "), most_letters);
}

/// Where repeats differ, the cell shows their median.
Cell answer_cell(const std::string& key) {
  return [=](const Case& each) {
    constexpr size_t most_letters = 40;
    const std::string value = value_in(each.typical().result, key);
    const auto spread = each.spread("result." + key);
    const bool is_exact =
        !spread || (spread->least == spread->most && !batch::contains(value, "."));
    return is_exact ? shortened(value, most_letters) : fmt::format("{:.7g}", spread->median);
  };
}

/// "USED of REQUESTED", by the repeat that used most.
template <class Format>
std::string usage_cell(const Case& each, std::optional<double> Usage::*amount, Format format) {
  std::optional<double> used;
  for (const Point& point : each.points) used = std::max(used, point.used.*amount);
  const std::optional<double>& asked = each.points.front().requested.*amount;
  return used ? format(*used) + (asked ? " of " + format(*asked) : "") : "";
}

std::string walltime_cell(const Case& each) {
  if (!each.points.front().requested.seconds) return "";
  return usage_cell(each, &Usage::seconds, [](double seconds) {
    return seconds == 0 ? "<1 s" : format_duration(seconds);
  });
}

std::string memory_cell(const Case& each) {
  return usage_cell(each, &Usage::bytes, [](double bytes) {
    return format_size(static_cast<size_t>(std::min(bytes, 1e18)));
  });
}

}  // namespace

std::vector<Column> table_of(const RecordSource& source) {
  std::vector<Column> columns;
  const auto add = [&](Column column, const Cell& cell) {
    bool is_used = false;
    for (const Case& each : source.cases) is_used |= !column.cells.emplace_back(cell(each)).empty();
    if (is_used) columns.push_back(std::move(column));
  };
  const auto add_answers = [&] {
    for (const std::string& key : source.shown) add({key, true, true}, answer_cell(key));
  };
  add({"Point"}, [](const Case& each) { return each.label; });
  add({"State"}, &Case::state);
  add({"Ranks", true}, [](const Case& each) {
    return each.typical().ranks > 0 ? std::to_string(each.typical().ranks) : "";
  });
  add({"On"}, [](const Case& each) { return each.typical().backend; });
  if (std::ranges::any_of(source.cases,
                          [](const Case& each) { return each.typical().lists_devices; })) {
    add({"Total", true}, median_cell("total_seconds", "s"));
    for (const std::string trial : {"Memory", "Upload", "Download", "MPI"}) {
      add({trial, true}, median_cell("result.gb_per_second." + to_lower(trial), "B/s", 1e9));
    }
    for (const std::string trial : {"Float32", "Float64"}) {
      add({trial, true}, median_cell("result.tflops." + to_lower(trial), "op/s", 1e12));
    }
    add_answers();
    return columns;
  }
  add({"Time", true}, time_cell);
  add({"Spread", true}, spread_cell);
  add({"Vs first", true}, [](const Case& each) {
    return each.relative_time ? fmt::format("{:.2f}×", *each.relative_time) : "";
  });
  if (source.workload != "command") {
    add({"Kernel", true}, median_cell("kernel_seconds", "s"));
    add({"Total", true}, median_cell("total_seconds", "s"));
    add({"Bytes", true}, median_cell("bytes_per_second", "B/s"));
    add({"Operations", true}, median_cell("operations_per_second", "op/s"));
  }
  add({"Speed-up", true}, [](const Case& each) {
    return each.scaling ? fmt::format("{:.2f}×", each.scaling->speedup) : "";
  });
  add({"Efficiency", true}, efficiency_cell);
  if (source.workload == "command" && source.shown.empty()) add({"Result"}, result_cell);
  add_answers();
  add({"Walltime", true}, walltime_cell);
  add({"Memory", true}, memory_cell);
  return columns;
}

std::vector<std::string> notes_of(const RecordSource& source) {
  batch::Words notes;
  std::map<std::string, batch::Words> labels_with;
  for (const Case& each : source.cases) {
    for (const Point& point : each.points) {
      const auto add = [&](const std::string& note) {
        batch::Words& labels = labels_with[note];
        if (labels.empty()) notes.push_back(note);
        if (labels.empty() || labels.back() != each.label) labels.push_back(each.label);
      };
      if (!point.note.empty()) add(point.note);
      for (const std::string& warning : point.warnings) add("warning: " + warning);
    }
  }
  constexpr size_t most_letters = 400;
  for (std::string& note : notes) {
    const batch::Words& labels = labels_with[note];
    std::string subject = labels.front();
    if (labels.size() > 1) subject += fmt::format(" and {} more", labels.size() - 1);
    note =
        fmt::format("{}{}{}", subject, subject.empty() ? "" : ": ", shortened(note, most_letters));
  }
  return notes;
}

std::string to_terminal(const RecordSources& sources) {
  batch::Words tables;
  for (const RecordSource& source : sources) {
    std::vector<batch::Words> rows(1 + source.cases.size());
    for (const Column& column : table_of(source)) {
      batch::Words cells{printable(column.heading)};
      for (char& letter : cells.front()) {
        if (!column.is_key) letter = static_cast<char>(std::toupper(letter));
      }
      for (const std::string& cell : column.cells) {
        cells.push_back(cell.empty() ? "-" : printable(cell));
      }
      size_t width = 0;
      for (const std::string& cell : cells) width = std::max(width, count_letters(cell));
      for (size_t i = 0; i < rows.size(); ++i) {
        rows[i].push_back(column.is_numeric ? fmt::format("{:>{}}", cells[i], width)
                                            : fmt::format("{:<{}}", cells[i], width));
      }
    }
    std::string table = printable(source.path + ": " + source.description()) + '\n';
    for (const batch::Words& row : rows) {
      table += fmt::format("  {}\n", batch::trim(batch::join(row, "  ")));
    }
    for (const std::string& note : notes_of(source)) table += "  * " + printable(note) + '\n';
    tables.push_back(std::move(table));
  }
  return batch::join(tables, "\n");
}

}  // namespace gpubatch::report
