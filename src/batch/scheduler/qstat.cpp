#include "batch/scheduler/qstat.hpp"

#include <fmt/format.h>

#include <charconv>
#include <csignal>
#include <utility>

#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

std::string with_comment(const std::string& reason, const QstatJob& job) {
  return job["comment"].empty() ? reason : reason + ": " + job["comment"];
}

std::string reason_for_hold(const QstatJob& job) {
  const std::string types = job["hold_types"];
  if (contains(types, "u")) return "held by its user";
  if (contains(types, "o")) return "held by an operator";
  if (contains(types, "p")) return "held for a bad password";
  return job["depend"].empty() ? "held by the system" : "held for its dependency " + job["depend"];
}

Sighting sight_finished(const QstatJob& job) {
  using enum Sighting::Phase;
  const std::string comment = job["comment"];
  const std::string text = job["exit_status"];
  const std::string substate = job["substate"];
  // A subjob that was deleted, alone or with its array, shows the array's exit status.
  if (comment == "Subjob finished" && substate != "92") return {deleted, "", {}};
  int status = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), status).ec != std::errc{}) {
    // It never ran: it was deleted, or its dependency failed. X is a subjob with no history.
    return {job["job_state"] == "X" ? unlisted : cancelled, comment, {}};
  }
  if (substate == "91" && status >= 0 && status <= 256) return {deleted, comment, {}};
  if (status == 0) return {ended, "", {}};
  // Negative statuses are the scheduler's own, such as for walltime; past 256 are signals.
  if (status < 0) {
    return {killed, comment.empty() ? "the scheduler ended it with status " + text : comment, 1};
  }
  if (status <= 256) return {failed, comment, status};
  const int signal = status - 256;
  if (signal == SIGTERM) return {cancelled, comment, {}};
  return {killed,
          signal == SIGUSR1 ? "USR1 killed its login shell; use gpubatch stop instead"
                            : with_comment(fmt::format("killed by signal {}", signal), job),
          128 + signal};
}

}  // namespace

std::string QstatJob::operator[](const std::string& name) const {
  const auto found = attributes.find(name);
  return found == attributes.end() ? "" : found->second;
}

Sighting QstatJob::sighting() const {
  using enum Sighting::Phase;
  const QstatJob& job = *this;
  const std::string state = job["job_state"];
  if (is_among(state, {"F", "C", "X"})) return sight_finished(job);
  if (state == "Q") return {queued, job["comment"], {}};
  if (state == "H") return {queued, with_comment(reason_for_hold(job), job), {}};
  if (state == "W") {
    const std::string start = job["execution_time"];
    return {queued,
            with_comment("waiting until " + (start.empty() ? "its start time" : start), job),
            {}};
  }
  if (state == "T") return {queued, "in transit to another queue or server", {}};
  if (state == "M") {
    const bool has_finished_there = job["substate"] == "92";
    return {
        has_finished_there ? unknown : queued, with_comment("moved to another server", job), {}};
  }
  if (state == "S") return {suspended, "suspended by the scheduler or an operator", {}};
  if (state == "U") return {suspended, "suspended while its workstation is in use", {}};
  // R, and B for an array that has begun.
  return {running, state == "E" ? "exiting" : "", {}};
}

Words QstatJob::awaited() const {
  Words ids;
  const std::string depend = (*this)["job_state"] == "H" ? (*this)["depend"] : "";
  for (const std::string_view condition : split(depend, ',')) {
    for (const std::string_view id : split(condition, ':')) {
      // Each is ID@SERVER, perhaps with a port after another colon.
      if (condition.starts_with("after") && contains(id, "@")) ids.push_back(before(id, "@"));
    }
  }
  return ids;
}

bool QstatJob::belongs_to(const Ticket& ticket) const {
  const QstatJob& job = *this;
  const std::string places =
      job["output_path"] + ',' + job["pbs_o_workdir"] + ',' + job["variable_list"] + ',';
  if (job["output_path"].empty() || contains(places, ticket.folder() + '/') ||
      contains(places, ticket.folder() + ',')) {
    return true;
  }
  // A site's hook may move the log, and qstat escapes odd paths. A namesake is younger, though.
  constexpr std::time_t clock_skew = 60;
  std::tm created{};
  created.tm_isdst = -1;
  return strptime(job["ctime"].c_str(), "%a %b %d %T %Y", &created) != nullptr &&
         std::mktime(&created) <= ticket.time + clock_skew;
}

bool QstatJob::runs(const std::filesystem::path& script) const {
  return ((*this)["submit_arguments"] + (*this)["submit_args"]).ends_with(script.string());
}

// PBS's JSON is invalid whenever a variable holds an odd character, but like Torque's text it has
// one attribute to a line, so both are read by line.
std::map<std::string, QstatJob> read_qstat(const std::string& output) {
  const bool is_json = trim(output).starts_with('{') || contains(output, "\"job_state\"");
  const std::string lines = is_json ? output : replaced(output, "\n\t", "");  // Torque folds them.
  std::map<std::string, QstatJob> jobs;
  QstatJob* job = nullptr;
  for (const std::string_view whole_line : split(lines, '\n')) {
    const std::string_view line = trim(whole_line);
    const size_t mark = line.find_first_of(":=");
    if (mark == std::string_view::npos) continue;
    const std::string key(trim(line.substr(0, mark), " \""));
    const std::string value(trim(line.substr(mark + 1), " \t\","));
    if (key == "Job Id") {
      job = &jobs[value];
    } else if (value == "{" && !key.empty() && is_digit(key.front())) {
      job = &jobs[key];
    } else if (job != nullptr) {
      job->attributes.emplace(to_lower(key), value);
    }
  }
  return jobs;
}

std::set<std::string> unknown_jobs(const std::string& output) {
  std::set<std::string> numbers;
  for (const std::string_view line : split(output, '\n')) {
    if (!contains(line, "Unknown Job Id") && !contains(line, "Job has finished")) continue;
    numbers.insert(
        job_number(line.substr(std::min(line.find_first_of("0123456789"), line.size()))));
  }
  return numbers;
}

std::set<std::string> stranded_jobs(const std::map<std::string, QstatJob>& jobs,
                                    std::set<std::string> gone) {
  std::set<std::string> stranded;
  const auto is_gone = [&](const std::string& id) { return gone.contains(job_number(id)); };
  for (size_t known = SIZE_MAX; std::exchange(known, gone.size()) != gone.size();) {
    for (const auto& [id, job] : jobs) {
      const bool is_stranded = std::ranges::any_of(job.awaited(), is_gone);
      const bool is_subjob = contains(id, "[") && !contains(id, "[]");
      if (is_stranded) stranded.insert(job_number(id));
      if (is_stranded || (job["job_state"] == "F" && !is_subjob)) gone.insert(job_number(id));
    }
  }
  return stranded;
}

}  // namespace gpubatch::batch
