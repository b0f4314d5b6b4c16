#include "check/junit.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "batch/run/run.hpp"
#include "core/environment.hpp"
#include "core/file.hpp"

namespace gpubatch::check {
namespace {

/// For the content of an element. XML 1.0 cannot hold most control characters, even as references,
/// so they are spelled out.
std::string xml_text(const std::string& bytes) {
  // The JSON library replaces what is not UTF-8.
  const auto text = Json::parse(to_text(bytes)).get<std::string>();
  static const std::map<std::string_view, std::string_view> replacements{
      {"&", "&amp;"},  {"<", "&lt;"},        {">", "&gt;"},       {"\"", "&quot;"},
      {"\r", "&#13;"}, {"\uFFFE", "\uFFFD"}, {"\uFFFF", "\uFFFD"}};
  std::string xml;
  for (size_t at = 0; at < text.size();) {
    // U+FFFE and U+FFFF are valid UTF-8, and not allowed either.
    const auto piece = std::string_view(text).substr(at, text[at] == '\xEF' ? 3 : 1);
    at += piece.size();
    if (const auto found = replacements.find(piece); found != replacements.end()) {
      xml += found->second;
    } else if (batch::has_control_character(piece) && piece != "\n" && piece != "\t") {
      xml += fmt::format("\\x{:02x}", static_cast<int>(piece.front()));
    } else {
      xml += piece;
    }
  }
  return xml;
}

std::string xml_attribute(const std::string& bytes) { return xml_text(one_line(bytes)); }

std::string end_of_log(const Case& subject) {
  constexpr size_t most_bytes = size_t{16} * 1024;
  const auto path = subject.folder / batch::log_file;
  const auto stamp = subject.folder.empty() ? std::nullopt : stamp_of(path);
  if (!stamp) return "";
  return File::open(path).read_text(stamp->bytes - std::min(stamp->bytes, most_bytes), most_bytes);
}

std::string test_case(const Case& subject) {
  const std::string start = fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")",
                                        xml_attribute(subject.job), xml_attribute(subject.name),
                                        subject.seconds.value_or(0));
  if (subject.passed()) return start + "/>\n";
  return fmt::format(R"({}>
      <failure type="{}" message="{}">{}</failure>
      <system-out>{}</system-out>
    </testcase>
)",
                     start, name_of(subject.verdict), xml_attribute(subject.problems.front()),
                     xml_text(batch::join(subject.problems, "\n")), xml_text(end_of_log(subject)));
}

}  // namespace

std::string to_junit(const Results& results) {
  std::string cases;
  for (const Case& each : results.cases) cases += test_case(each);
  const std::string totals =
      fmt::format(R"(tests="{}" failures="{}" errors="0" time="{:.3f}")", results.cases.size(),
                  count_failures(results.cases), results.seconds);
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite name="gpubatch check" {0} skipped="0" timestamp="{1}" hostname="{2}">
    <properties>
      <property name="site" value="{3}"/>
      <property name="folder" value="{4}"/>
    </properties>
{5}  </testsuite>
</testsuites>
)",
                     totals, results.started, xml_attribute(host_name()),
                     xml_attribute(results.site), xml_attribute(results.folder), cases);
}

}  // namespace gpubatch::check
