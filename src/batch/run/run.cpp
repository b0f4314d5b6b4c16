#include "batch/run/run.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

/// What to name instead of a path that is not a run's folder.
std::string way_to_a_run(std::filesystem::path path) {
  if (!path.has_filename()) path = path.parent_path();
  if (const auto above = path.parent_path(); !above.empty() && stamp_of(above / run_file)) {
    return "it is part of the run " + above.string();
  }
  if (const Words runs = list_runs(path); !runs.empty()) {
    return "name one of the runs in it, such as " + runs.front();
  }
  return "name the folder that submit printed, or one that gpubatch status lists";
}

}  // namespace

std::string scheduler_log_of_try(size_t retries) {
  return retries == 0 ? std::string(scheduler_log_file) : fmt::format("scheduler.{}.log", retries);
}

void read_run_json(const std::filesystem::path& path,
                   const std::function<void(const Json&)>& read) try {
  const Json json = Json::parse(File::open(path).read_text(0, SIZE_MAX));
  if (json.at("format") != run_format) {
    throw InputError(fmt::format("{} has format {}, and this gpubatch reads format {}",
                                 path.string(), json["format"].dump(), run_format));
  }
  read(json);
} catch (const Json::exception& error) {
  throw InputError(fmt::format("{} is damaged: {}", path.string(), error.what()));
}

SubmittedRun SubmittedRun::load(const std::filesystem::path& folder) {
  const auto path = folder / run_file;
  if (!stamp_of(path)) {
    throw InputError(
        fmt::format("{} is not a run's folder: {}", folder.string(), way_to_a_run(folder)));
  }
  SubmittedRun run;
  read_run_json(path, [&](const Json& json) {
    run = {folder, json.at("name"), json.at("site"), json.at("scheduler"), json.at("sweep"), {}};
    run.max_restarts = json.value("max_restarts", size_t{0});
    run.retries = json.value("retries", size_t{0});
    run.packs = json.value("packs", size_t{0});
    run.may_change_jobs = json.value("may_change_jobs", false);
    run.resumes = json.value("resumes", size_t{0});
    run.after = json.value("after", Words{});
    run.heeds_stop = json.value("heeds_stop", false);
    run.submitted_in = json.value("submitted_in", std::filesystem::canonical(folder).string());
    run.submitted_at = json.value("submitted_at", std::time_t{0});
    run.warnings = json.value("warnings", Words{});
    for (const Json& point : json.at("points")) {
      run.points.push_back({point.at("job_id"), point.at("label"), point.at("cancelled"),
                            point.value("cluster", ""), point.value("script", "")});
      if (point.contains("pack")) run.points.back().pack = point["pack"].get<size_t>();
      run.points.back().offset = point.value("offset", size_t{0});
    }
  });
  if (run.points.empty()) throw InputError(path.string() + " is damaged: it has no points");
  return run;
}

void SubmittedRun::save() const {
  Json json{{"format", run_format},
            {"name", name},
            {"site", site},
            {"scheduler", scheduler},
            {"sweep", is_sweep},
            {"max_restarts", max_restarts},
            {"retries", retries},
            {"packs", packs},
            {"may_change_jobs", may_change_jobs},
            {"resumes", resumes},
            {"after", after},
            {"heeds_stop", heeds_stop},
            {"submitted_in", submitted_in.string()},
            {"submitted_at", submitted_at},
            {"warnings", warnings},
            {"points", Json::array()}};
  for (const Point& point : points) {
    Json& entry = json["points"].emplace_back();
    entry["job_id"] = point.job_id;
    entry["label"] = point.label;
    entry["cancelled"] = point.cancelled;
    entry["script"] = point.script;
    if (!point.cluster.empty()) entry["cluster"] = point.cluster;
    if (point.pack) entry["pack"] = *point.pack;
    if (point.offset > 0) entry["offset"] = point.offset;
  }
  write_file_atomically(folder / run_file, to_text(json));
}

std::filesystem::path SubmittedRun::folder_of(size_t point) const {
  return is_sweep ? folder / fmt::format("{}{}", point_prefix, point) : folder;
}

std::filesystem::path SubmittedRun::job_folder_of(size_t point) const {
  const std::optional<size_t>& pack = points[point].pack;
  return pack ? folder / fmt::format("{}{}", pack_prefix, *pack) : folder_of(point);
}

size_t SubmittedRun::index_of(size_t point) const {
  return points[point].pack.value_or(point) - points[point].offset;
}

JobHandle SubmittedRun::handle_of(size_t point) const {
  const Point& its = points[point];
  return {its.job_id, its.cluster, submitted_in / its.script, submitted_at};
}

bool SubmittedRun::has_written(size_t point, const std::filesystem::path& path) const {
  const auto written = stamp_of(path);
  if (!written || resumes == 0) return written.has_value();
  // Both times are by the file server's clock.
  auto submitted = stamp_of(folder / points[point].script);
  if (!submitted) submitted = stamp_of(folder / resolved_job_file);
  return written->modified_nanoseconds >= submitted.value_or(FileStamp{}).modified_nanoseconds;
}

void refresh_folder(const std::filesystem::path& folder) {
  // Opening it is enough, by NFS's close-to-open rule.
  std::error_code absent;
  const std::filesystem::directory_iterator opened(folder, absent);
}

bool is_submitted(const std::filesystem::path& folder) {
  return stamp_of(folder / run_file) || stamp_of(folder / pipeline_file);
}

Words list_runs(const std::filesystem::path& folder) {
  if (is_submitted(folder)) return {};
  Words folders;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    if (is_submitted(entry.path())) folders.push_back(entry.path());
  }
  std::sort(folders.begin(), folders.end(), natural_less);
  return folders;
}

Json read_record(const std::filesystem::path& folder, std::string_view name) {
  Json record = Json::parse(std::ifstream(folder / name), nullptr, false);
  return record.is_object() ? record : Json();
}

bool Verdict::is_worth_a_retry() const {
  constexpr int cannot_execute = 126;
  constexpr int not_found = 127;
  return status == "failed" && exit_status != static_cast<int>(ExitStatus::bad_input) &&
         exit_status != cannot_execute && exit_status != not_found;
}

Verdict verdict_of(const Json& record) {
  const std::string status = record.at("status");
  const int usual = status == "complete" ? 0 : status == "stopped" ? stopped_status : 1;
  return Verdict{status, record.value("exit_status", usual), record.value("error", ""),
                 record.value("warnings", Words{}), record.value("terminated", false)};
}

std::optional<Verdict> read_verdict(const std::filesystem::path& folder) {
  const auto path = folder / record_file;
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path);
  if (file.descriptor() < 0) return std::nullopt;
  try {
    const std::string text = file.read_text(0, SIZE_MAX);
    // Most of a large sweep's records end so, and parsing them would be most of a status.
    if (contains(text, "\n  \"status\": \"complete\",\n") && text.ends_with("\n}\n") &&
        !contains(text, "\"warnings\"")) {
      return Verdict{"complete", 0, ""};
    }
    return verdict_of(Json::parse(text));
  } catch (const Json::exception&) {
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Pipeline> Pipeline::load(const std::filesystem::path& folder) {
  const auto path = folder / pipeline_file;
  // A run's program may write a file of that name.
  if (stamp_of(folder / run_file) || !stamp_of(path)) return std::nullopt;
  Pipeline pipeline;
  read_run_json(path, [&](const Json& json) {
    pipeline = {folder, json.at("name"), json.at("steps")};
  });
  if (pipeline.steps.empty()) throw InputError(path.string() + " is damaged: it has no steps");
  return pipeline;
}

std::string Pipeline::text() const {
  return to_text({{"format", run_format}, {"name", name}, {"steps", steps}});
}

Words runs_of(const std::filesystem::path& folder) {
  const auto pipeline = Pipeline::load(folder);
  if (!pipeline) return {folder};
  Words runs;
  for (const std::string& step : pipeline->steps) runs.push_back(folder / step);
  return runs;
}

}  // namespace gpubatch::batch
