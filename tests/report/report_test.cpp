#include "report/report_test.hpp"

namespace gpubatch::test {

Json Report::timed(double seconds, size_t ranks, double operations) {
  const Json rank{{"host", "node"}, {"backend", "cpu"}, {"device", "CPU"}, {"seconds", seconds}};
  return {{"format", 1},
          {"workload", "pi"},
          {"status", "complete"},
          {"result", {{"hits", 7}}},
          {"ranks", std::vector(ranks, rank)},
          {"tasks", {{"total", 10}, {"done", 10}, {"resumed", 0}}},
          {"seconds",
           {{"setup", 10},
            {"stream", seconds * 0.75},
            {"reduce", seconds * 0.25},
            {"total", seconds + 10}}},
          {"rates", {{"bytes_per_second", 0}, {"operations_per_second", operations / seconds}}},
          {"plan", {{"bytes", 0}, {"operations", operations}}}};
}

void Report::make_run(const std::string& name, const std::vector<MadePoint>& points) {
  Json listed{
      {"format", 1}, {"name", name}, {"site", "slurm"}, {"scheduler", "slurm"}, {"sweep", true}};
  Json job{{"format", 1}, {"workload", "pi"}};
  for (size_t i = 0; i < points.size(); ++i) {
    std::string label;
    for (const auto& entry : points[i].sweep.items()) {
      const Json& value = entry.value();
      label += fmt::format("{}{}={}", label.empty() ? "" : " ", entry.key(),
                           value.is_string() ? value.get<std::string>() : value.dump());
    }
    listed["points"].push_back({{"job_id", "1"}, {"label", label}, {"cancelled", false}});
    job["points"].push_back({{"sweep", points[i].sweep}, {"resources", Json::object()}});
    if (points[i].record.is_null()) continue;
    folder.write(fmt::format("{}/point-{}/record.json", name, i), points[i].record.dump());
  }
  folder.write(name + "/run.json", listed.dump());
  folder.write(name + "/job.json", job.dump());
}

std::string Report::table(const std::string& runs) {
  // With nothing else on PATH, no scheduler can be asked.
  return ok("set -o pipefail; PATH=$(dirname \"$(command -v gpubatch)\") gpubatch report " + runs +
            " | tr -s ' '");
}

Json Report::csv(const std::string& runs) {
  folder.write("read.py",
               "import csv, json\n"
               "print(json.dumps(list(csv.DictReader(open('out.csv', encoding='utf-8')))))\n");
  table(runs + " -o out.csv");
  return Json::parse(ok("python3 read.py"));
}

std::string Report::column(const Json& rows, const std::string& name) {
  std::string cells;
  for (const Json& row : rows) cells += row.at(name).get<std::string>() + '|';
  return cells.substr(0, cells.size() - 1);
}

std::string Report::page(const std::string& runs) {
  folder.write("inert.py", R"py(
import re, xml.etree.ElementTree as tree
tags = """html head meta title style body header h1 h2 h3 p nav a main section footer div table thead
  tbody tr th td ul li i dl dt dd figure figcaption svg g path rect circle text""".split()
for element in tree.parse("out.html").iter():
    assert element.tag in tags, element.tag
    assert element.tag != "style" or not re.search(r"url\(|@import", element.text)
    for name, value in element.items():
        assert not name.startswith("on") and name not in ("src", "style"), name
        assert name != "href" or value.startswith("#"), value
        assert name not in "d x y cx cy width height".split() or not re.search("nan|inf", value)
)py");
  table(runs + " --output out.html");
  ok("python3 inert.py");
  return folder.read("out.html");
}

}  // namespace gpubatch::test
