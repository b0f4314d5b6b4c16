#include "report/point.hpp"

#include "report/display.hpp"

namespace gpubatch::report {

std::string value_in(const Settings& settings, std::string_view name) {
  for (const auto& setting : settings) {
    if (setting.first == name) return setting.second;
  }
  return "";
}

void Point::mark_resumed() {
  resumed = true;
  if (measures.empty()) return;
  note = "continued from saved work; its last start alone took " +
         format_quantity(measures.at("total_seconds"), "s");
  measures.clear();
  rank_times.clear();
}

}  // namespace gpubatch::report
