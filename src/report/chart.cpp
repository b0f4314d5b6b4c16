#include "report/chart.hpp"

#include "report/display.hpp"

namespace gpubatch::report {

Markup figure(const std::string& title, const Markup& body, const std::vector<std::string>& names,
              const std::string& caption, bool is_wide) {
  Markup legend;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) legend.add(R"(<li><i class="c{}"></i>{}</li>)", i, names[i]);
  }
  Markup html(R"(<figure class="{}"><h3>{}</h3>)", is_wide ? "wide" : "half", title);
  if (!legend.empty()) html.add(R"(<ul class="legend">{}</ul>)", legend);
  html += body;
  if (!caption.empty()) html.add("<figcaption>{}</figcaption>", caption);
  html.add("</figure>\n");
  return html;
}

std::string format_spread(const Spread& spread, std::string_view unit) {
  std::string median = format_quantity(spread.median, unit);
  if (spread.least == spread.most) return median;
  return fmt::format("{} ({} to {})", median, format_quantity(spread.least, unit),
                     format_quantity(spread.most, unit));
}

}  // namespace gpubatch::report
