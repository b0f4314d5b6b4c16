#include "report/outputs.hpp"

#include <set>

#include "batch/script/template.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "report/display.hpp"
#include "report/sections.hpp"
#include "report/table.hpp"

namespace gpubatch::report {
namespace {

constexpr std::string_view page_template =
#include "page_template.inc"
    ;

Markup html_table(const RecordSource& source) {
  const std::vector<Column> columns = table_of(source);
  const auto style = [](const Column& column) {
    return column.is_numeric ? "number" : column.heading == "State" ? "state" : "text";
  };
  Markup headings;
  for (const Column& column : columns) {
    headings.add(R"(<th class="{}">{}</th>)", style(column), column.heading);
  }
  Markup rows;
  for (size_t i = 0; i < source.cases.size(); ++i) {
    const Case& each = source.cases[i];
    rows.add(R"(<tr class="{}">)", each.timed_points() == each.points.size() ? "timed" : "untimed");
    for (const Column& column : columns) {
      rows.add(R"(<td class="{}">{}</td>)", style(column),
               column.cells[i].empty() ? "–" : column.cells[i]);
    }
    rows.add("</tr>\n");
  }
  Markup notes;
  for (const std::string& note : notes_of(source)) notes.add("<li>{}</li>", note);
  return Markup(R"(<div class="wide card"><table><thead><tr>{}</tr></thead><tbody>{}</tbody>)"
                R"(</table><ul class="notes">{}</ul></div>)",
                headings, rows, notes);
}

/// The result of a run that has only one.
Markup html_result(const RecordSource& source) {
  constexpr size_t most_values = 24;
  const Settings& result = source.cases.front().typical().result;
  if (source.cases.size() > 1 || result.empty()) return {};
  Markup values;
  for (size_t i = 0; i < std::min(result.size(), most_values); ++i) {
    values.add("<div><dt>{}</dt><dd>{}</dd></div>", result[i].first,
               result[i].second.empty() ? "–" : shortened(result[i].second, 200));
  }
  return Markup(R"(<dl class="wide card">{}</dl>)", values);
}

Section run_section(const RecordSource& source) {
  return {source.path,
          Markup(R"(<p class="wide">{}</p>{}{}{}{})", source.description(), html_table(source),
                 html_result(source), result_figures(source), time_figures(source))};
}

std::string page_summary(const RecordSources& sources) {
  size_t points = 0;
  size_t timed = 0;
  for (const RecordSource& source : sources) {
    for (const Case& each : source.cases) {
      points += each.points.size();
      timed += each.timed_points();
    }
  }
  return counted(sources.size(), "run") + ", " + counted(points, "point") +
         (timed < points ? fmt::format(", {} without a time", points - timed) : "");
}

}  // namespace

std::string to_page(const RecordSources& sources, const std::vector<ScalingCurve>& curves) {
  std::vector<Section> sections = sweep_sections(sources);
  for (Section& section : scaling_sections(curves)) sections.push_back(std::move(section));
  for (const RecordSource& source : sources) sections.push_back(run_section(source));
  std::erase_if(sections, [](const Section& section) { return section.figures.empty(); });

  Markup links;
  Markup body;
  for (size_t i = 0; i < sections.size(); ++i) {
    if (sections.size() > 1) links.add(R"(<a href="#s{}">{}</a>)", i, sections[i].heading);
    body.add("<section id=\"s{}\"><h2>{}</h2>\n{}</section>\n", i, sections[i].heading,
             sections[i].figures);
  }
  batch::Words jobs;
  std::set<std::string> named;
  for (const RecordSource& source : sources) {
    const std::string& job = source.job.empty() ? source.workload : source.job;
    if (named.insert(job).second) jobs.push_back(job);
  }
  return batch::render_template(
      page_template,
      {{"title", Markup("{}", shortened(batch::join(jobs, ", "), 200)).text()},
       {"summary", page_summary(sources)},
       {"links", links.text()},
       {"sections", body.text()},
       {"version", std::string(version)}},
      "page.html.mustache");
}

}  // namespace gpubatch::report
