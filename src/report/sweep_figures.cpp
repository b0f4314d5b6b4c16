#include <set>

#include "batch/words.hpp"
#include "report/chart.hpp"
#include "report/sections.hpp"

namespace gpubatch::report {
namespace {

/// The x of a sweep over more than one of the keys that make ranks.
const std::string ranks_axis = "ranks";

/// Runs that share their figures.
struct Study {
  std::string workload;
  /// Empty if no number was swept.
  std::string key;
  std::vector<const RecordSource*> sources;
};

struct Measure {
  std::string name;
  std::string title;
  std::string unit;
};

batch::Words swept_keys(const RecordSource& source) {
  batch::Words keys;
  for (const Case& each : source.cases) {
    for (const auto& setting : each.sweep) {
      if (!batch::is_among(setting.first, keys)) keys.push_back(setting.first);
    }
  }
  return keys;
}

std::string swept_value(const Case& each, const std::string& key) {
  const bool is_own_key = key != ranks_axis || !value_in(each.sweep, key).empty();
  return is_own_key ? value_in(each.sweep, key) : std::to_string(each.typical().ranks);
}

/// The numeric key with the most values. The ranks win a tie, as in weak scaling.
std::string axis_key(const RecordSource& source) {
  batch::Words keys = swept_keys(source);
  if (std::erase_if(keys, is_rank_key) > 0) keys.insert(keys.begin(), ranks_axis);
  std::string best;
  size_t most = 1;
  for (const std::string& key : keys) {
    std::set<std::optional<double>> values;
    for (const Case& each : source.cases) values.insert(magnitude_of(swept_value(each, key)));
    if (values.size() <= most || values.contains(std::nullopt)) continue;
    best = key;
    most = values.size();
  }
  return best;
}

std::vector<Study> studies_of(const RecordSources& sources) {
  std::vector<Study> studies;
  for (const RecordSource& source : sources) {
    const std::string key = axis_key(source);
    auto same = std::find_if(studies.begin(), studies.end(), [&](const Study& study) {
      return study.workload == source.workload && study.key == key;
    });
    if (same == studies.end()) same = studies.insert(same, Study{source.workload, key, {}});
    same->sources.push_back(&source);
  }
  return studies;
}

/// The keys that tell apart cases at one x, and so make separate lines.
batch::Words series_keys(const RecordSource& source, const std::string& x_key) {
  batch::Words keys = swept_keys(source);
  std::erase_if(keys, [&](const std::string& key) {
    std::map<std::string, std::string> value_at;
    return std::all_of(source.cases.begin(), source.cases.end(), [&](const Case& each) {
      const std::string value = value_in(each.sweep, key);
      return value_at.emplace(swept_value(each, x_key), value).first->second == value;
    });
  });
  return keys;
}

Markup plot_study(const Study& study, const Measure& measure) {
  std::vector<Series> lines;
  std::map<std::string, size_t> line_named;
  std::vector<Tick> ticks;
  bool has_gaps = false;
  for (const RecordSource* source : study.sources) {
    const batch::Words keys = series_keys(*source, study.key);
    for (const Case& each : source->cases) {
      batch::Words parts;
      if (study.sources.size() > 1) parts.push_back(source->name);
      for (const std::string& key : keys) parts.push_back(key + '=' + value_in(each.sweep, key));
      const std::string name = batch::join(parts, ", ");
      const size_t number = line_named.try_emplace(name, lines.size()).first->second;
      if (number == lines.size()) lines.push_back({name});
      std::vector<Mark>& marks = lines[number].marks;

      const std::string value = swept_value(each, study.key);
      ticks.push_back({*magnitude_of(value), value});
      marks.push_back({ticks.back().value, each.spread(measure.name), each.label});
      has_gaps |= !marks.back().y;
    }
  }
  for (Series& line : lines) {
    std::stable_sort(line.marks.begin(), line.marks.end(),
                     [](const Mark& left, const Mark& right) { return left.x < right.x; });
    const auto is_gap = [](const Mark& mark) { return !mark.y; };
    if (std::all_of(line.marks.begin(), line.marks.end(), is_gap)) line.name += " (not measured)";
  }
  return draw(Plot{measure.title, study.key, Axis::at(ticks), measure.unit, lines, std::nullopt,
                   has_gaps ? "Points with no measurement are left out; the tables say why." : "",
                   measure.name.starts_with("result.")});
}

Markup bars_of_study(const Study& study, const Measure& measure) {
  BarChart chart{measure.title, measure.unit, {""}};
  for (const RecordSource* source : study.sources) {
    for (const Case& each : source->cases) {
      const bool names_run = study.sources.size() > 1;
      Bar bar{std::string(batch::trim((names_run ? source->name + "  " : "") + each.label)),
              {},
              each.timed_points() > 0 ? "not measured" : each.state(),
              each.spread(measure.name)};
      if (bar.spread) bar.parts.push_back(bar.spread->median);
      chart.bars.push_back(std::move(bar));
    }
  }
  return chart.bars.size() > 1 ? draw(chart) : Markup();
}

/// Operations if the workload does many for each byte that it reads, and else bytes.
Measure rate_of(const Study& study) {
  constexpr double many = 4;
  for (const RecordSource* source : study.sources) {
    for (const Case& each : source->cases) {
      if (each.typical().operations > many * each.typical().bytes) {
        return {"operations_per_second", "Rate", "op/s"};
      }
    }
  }
  return {"bytes_per_second", "Rate", "B/s"};
}

/// Those that its runs show, or of commands that show none, the first numbers.
std::vector<Measure> answers_of(const Study& study) {
  batch::Words keys;
  const auto add = [&](const std::string& key) {
    if (!batch::is_among(key, keys)) keys.push_back(key);
  };
  for (const RecordSource* source : study.sources) std::ranges::for_each(source->shown, add);
  constexpr size_t most_unchosen = 7;
  const bool takes_any = keys.empty() && study.workload == "command";
  for (const RecordSource* source : study.sources) {
    for (const auto& value : source->cases.front().typical().result) {
      const bool is_wanted = takes_any && keys.size() < most_unchosen;
      if (is_wanted && source->cases.front().spread("result." + value.first)) add(value.first);
    }
  }
  std::vector<Measure> measures;
  for (const std::string& key : keys) measures.push_back({"result." + key, "result." + key, ""});
  return measures;
}

std::vector<Measure> measures_of(const Study& study) {
  std::vector<Measure> measures = answers_of(study);
  if (study.workload == "command") {
    measures.push_back({compared_seconds, "Time", "s"});
  } else {
    measures.insert(measures.end(), {{compared_seconds, "Time: stream and reduce", "s"},
                                     rate_of(study),
                                     {"kernel_seconds", "Kernel time", "s"},
                                     {"total_seconds", "Total time, with setup", "s"}});
  }
  return measures;
}

}  // namespace

std::vector<Section> sweep_sections(const RecordSources& sources) {
  std::vector<Section> sections;
  for (const Study& study : studies_of(sources)) {
    const bool is_numeric = !study.key.empty();
    Section section{study.workload + (is_numeric ? " against " + study.key : ", side by side"), {}};
    for (const Measure& measure : measures_of(study)) {
      section.figures += is_numeric ? plot_study(study, measure) : bars_of_study(study, measure);
    }
    sections.push_back(std::move(section));
  }
  return sections;
}

}  // namespace gpubatch::report
