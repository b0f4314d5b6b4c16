#include "check/results.hpp"

#include "batch/run/run.hpp"
#include "core/environment.hpp"
#include "core/file.hpp"
#include "report/markup.hpp"

namespace gpubatch::check {
namespace {

using report::Markup;

/// Markup spells out control characters, and a log needs these two.
Markup with_lines_and_tabs(std::string_view text) {
  Markup xml;
  for (size_t end = 0; (end = text.find_first_of("\n\t")) != text.npos;
       text.remove_prefix(end + 1)) {
    xml += text[end] == '\n' ? Markup("{}\n", text.substr(0, end))
                             : Markup("{}\t", text.substr(0, end));
  }
  return xml += Markup("{}", text);
}

std::string end_of_log(const Case& subject) {
  constexpr size_t most_bytes = size_t{16} * 1024;
  const auto path = subject.folder / batch::log_file;
  const auto stamp = subject.folder.empty() ? std::nullopt : stamp_of(path);
  if (!stamp) return "";
  return File::open(path).read_text(stamp->bytes - std::min(stamp->bytes, most_bytes), most_bytes);
}

Markup test_case(const Case& subject) {
  const Markup start(R"(    <testcase classname="{}" name="{}" time="{:.3f}")",
                     one_line(subject.job), one_line(subject.name), subject.seconds.value_or(0));
  if (subject.passed()) return Markup("{}/>\n", start);
  return Markup(R"({}>
      <failure type="{}" message="{}">{}</failure>
      <system-out>{}</system-out>
    </testcase>
)",
                start, name_of(subject.verdict), one_line(subject.problems.front()),
                with_lines_and_tabs(batch::join(subject.problems, "\n")),
                with_lines_and_tabs(end_of_log(subject)));
}

}  // namespace

std::string to_junit(const Results& results) {
  Markup cases;
  for (const Case& each : results.cases) cases += test_case(each);
  const Markup totals(R"(tests="{}" failures="{}" errors="0" time="{:.3f}")", results.cases.size(),
                      count_failures(results.cases), results.seconds);
  return Markup(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite name="gpubatch check" {0} skipped="0" timestamp="{1}" hostname="{2}">
    <properties>
      <property name="site" value="{3}"/>
      <property name="folder" value="{4}"/>
    </properties>
{5}  </testsuite>
</testsuites>
)",
                totals, results.started, one_line(host_name()), one_line(results.site),
                one_line(results.folder), cases)
      .text();
}

}  // namespace gpubatch::check
