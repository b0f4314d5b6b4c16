#include "report/source.hpp"

#include <fmt/format.h>

#include <array>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "batch/run/ending.hpp"
#include "batch/run/restart.hpp"
#include "batch/run/run.hpp"
#include "batch/run/status.hpp"
#include "core/file.hpp"
#include "core/units.hpp"
#include "report/record.hpp"

namespace gpubatch::report {
namespace {

namespace fs = std::filesystem;

/// A command's record does not say whether it began from saved work, but its log has every start.
void note_earlier_starts(const batch::SubmittedRun& run, size_t number, Point& point) {
  if (batch::Chain::load(run.folder_of(number)).restarts > 0) return point.mark_resumed();
  if (run.resumes + run.max_restarts + run.retries == 0) return;
  std::ifstream log(run.folder_of(number) / batch::log_file);
  size_t starts = 0;
  size_t first_stop = SIZE_MAX;
  // Only the head of a line is read, since a program's may be of any length.
  for (std::array<char, 80> head{}; log.peek() != std::ifstream::traits_type::eof();) {
    if (log.peek() != '\n') log.get(head.data(), head.size());
    const std::string_view line(head.data());
    if (line.starts_with("start: ")) ++starts;
    if (line.starts_with("end:   ") && line.ends_with(", stopped")) {
      first_stop = std::min(first_stop, starts);
    }
    head.front() = '\0';
    log.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  if (first_stop < starts) return point.mark_resumed();
  if (starts > 1 && point.note.empty())
    point.note = "tried again; the time is that of its last try";
}

Point point_without_record(std::string state, std::string note) {
  Point point;
  point.state = std::move(state);
  point.note = std::move(note);
  return point;
}

/// Reads a run's points. It asks the scheduler only about one that has no record.
class PointReader {
 public:
  PointReader(const batch::SubmittedRun& run, batch::StatusQuery& query)
      : run_(run), query_(query) {}

  Point read(size_t number) {
    const fs::path record = run_.folder_of(number) / batch::record_file;
    if (!stamp_of(record)) {
      const std::vector<batch::PointStatus>& known = statuses();
      if (known.empty()) return point_without_record("unfinished", "it has no record");
      // It may have completed just now.
      if (known[number].state != batch::State::complete) {
        return point_without_record(name_of(known[number].state), known[number].reason);
      }
    }
    try {
      Point point = read_record(record);
      if (point.is_command()) note_earlier_starts(run_, number, point);
      if (point.state == "failed" && !run_.points[number].pack)
        point.note = batch::with_cause(point.note, batch::cause_in_logs(run_, number));
      // Its script saw only a signal.
      if (run_.points[number].cancelled && point.state != "complete") {
        point.state = name_of(batch::State::cancelled);
        point.note.clear();
      }
      return point;
    } catch (const InputError& error) {
      return point_without_record("damaged", error.what());
    }
  }

 private:
  /// Empty where the scheduler does not answer, as on a laptop that the run was copied to.
  const std::vector<batch::PointStatus>& statuses() {
    try {
      if (!std::exchange(has_asked_, true)) status_ = query_.status_of(run_);
    } catch (const Error&) {
      status_ = {};
    }
    return status_.points;
  }

  const batch::SubmittedRun& run_;
  batch::StatusQuery& query_;
  bool has_asked_ = false;
  batch::RunStatus status_;
};

size_t ranks_asked_for(const Json& resources) {
  const Settings asked = settings_of(resources);
  const auto count = [&](const char* key) {
    return static_cast<size_t>(magnitude_of(value_in(asked, key)).value_or(0));
  };
  const size_t named = std::max(count("gpus_per_node"), count("ranks_per_node"));
  const size_t per_node = named > 0 ? named : count("ranks_without_gpus");
  return std::max<size_t>(count("nodes"), 1) * std::max<size_t>(per_node, 1);
}

Usage usage_asked_for(const Json& resources) {
  Usage asked;
  const auto text = [&](const char* key) {
    return resources.contains(key) && resources[key].is_string();
  };
  if (text("walltime")) asked.seconds = parse_duration(resources["walltime"].get<std::string>());
  if (text("memory_per_rank")) {
    asked.bytes = static_cast<double>(parse_size(resources["memory_per_rank"].get<std::string>()));
  }
  return asked;
}

void load_run(RecordSource& source, batch::StatusQuery& query) {
  const batch::SubmittedRun run = batch::SubmittedRun::load(source.path);
  source.job = run.name;
  source.site = run.site;
  const File job_file = File::open(run.folder / batch::resolved_job_file);
  batch::read_run_json(job_file.name(), [&](const Json& job) {
    source.workload = job.at("workload");
    PointReader reader(run, query);
    // The label tells 3.1 from 3.10, which are one number.
    std::map<std::pair<Settings, std::string>, size_t> case_of_sweep;
    for (size_t i = 0; i < run.points.size(); ++i) {
      const Json& asked = job.at("points").at(i);
      Point point = reader.read(i);
      point.number = i;
      if (point.workload.empty()) point.warnings = run.warnings;
      if (point.ranks == 0)
        point.ranks = run.points[i].pack ? 1 : ranks_asked_for(asked.at("resources"));
      point.requested = usage_asked_for(asked.at("resources"));
      const Settings sweep = settings_of(asked.at("sweep"));
      const auto [entry, is_new] =
          case_of_sweep.emplace(std::pair(sweep, run.points[i].label), source.cases.size());
      if (is_new) source.cases.push_back({run.points[i].label, sweep, {}});
      source.cases[entry->second].points.push_back(std::move(point));
    }
  });
}

RecordSource load_source(const std::string& operand, batch::StatusQuery& query) {
  RecordSource source;
  source.path = operand;
  fs::path path = fs::absolute(operand).lexically_normal();
  source.name = (path.has_filename() ? path : path.parent_path()).filename();

  path = operand;
  std::error_code absent;
  if (fs::is_directory(path, absent)) {
    // A point's folder has only a record, and so has that of a script submitted by hand.
    if (stamp_of(path / batch::run_file) || !stamp_of(path / batch::record_file)) {
      load_run(source, query);
      return source;
    }
    path /= batch::record_file;
  }
  Point point = read_record(path);
  source.workload = point.workload;
  source.cases.push_back({"", {}, {std::move(point)}});
  return source;
}

}  // namespace

RecordSources load_sources(const std::vector<std::string>& operands) {
  batch::Words runs;
  for (const std::string& operand : operands) {
    if (operand.empty()) throw InputError("a RUN is empty; name a run's folder or a record");
    batch::Words paths = batch::list_runs(operand);
    if (paths.empty() || stamp_of(fs::path(operand) / batch::record_file)) paths = {operand};
    for (const std::string& path : paths) batch::append(runs, batch::runs_of(path));
  }
  batch::StatusQuery query;
  for (const fs::path run : runs) {
    if (stamp_of(run / batch::run_file)) query.add(batch::SubmittedRun::load(run));
  }
  RecordSources sources;
  std::map<std::string, size_t> uses;
  for (const std::string& run : runs) ++uses[sources.emplace_back(load_source(run, query)).name];
  for (RecordSource& source : sources) {
    if (uses[source.name] > 1) source.name = source.path;
  }
  return sources;
}

}  // namespace gpubatch::report
