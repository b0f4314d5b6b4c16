#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <set>
#include <utility>

#include "batch/process.hpp"
#include "batch/run_files.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/script/dialect.hpp"
#include "core/atomic_file.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

/// One job of a full listing from PBS's or Torque's qstat.
struct QstatJob {
  /// Empty if the job has no such attribute. Names are in lower case.
  [[nodiscard]] std::string operator[](const std::string& name) const {
    const auto found = attributes.find(name);
    return found == attributes.end() ? "" : found->second;
  }

  std::map<std::string, std::string> attributes;
};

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

QueueEntry sight_finished(const QstatJob& job) {
  using enum QueueEntry::Phase;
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

QueueEntry sight_in_qstat(const QstatJob& job) {
  using enum QueueEntry::Phase;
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

/// The ids of the jobs that it is held for.
Words awaited_by(const QstatJob& job) {
  Words ids;
  const std::string depend = job["job_state"] == "H" ? job["depend"] : "";
  for (const std::string_view condition : split(depend, ',')) {
    for (const std::string_view id : split(condition, ':')) {
      // Each is ID@SERVER, perhaps with a port after another colon.
      if (condition.starts_with("after") && contains(id, "@")) ids.push_back(before(id, "@"));
    }
  }
  return ids;
}

/// False for a later job that was given the handle's id.
bool belongs_to(const QstatJob& job, const JobHandle& handle) {
  const std::string places =
      job["output_path"] + ',' + job["pbs_o_workdir"] + ',' + job["variable_list"] + ',';
  if (job["output_path"].empty() || contains(places, handle.folder() + '/') ||
      contains(places, handle.folder() + ',')) {
    return true;
  }
  // A site's hook may move the log, and qstat escapes odd paths. A namesake is younger, though.
  constexpr std::time_t clock_skew = 60;
  std::tm created{};
  created.tm_isdst = -1;
  return strptime(job["ctime"].c_str(), "%a %b %d %T %Y", &created) != nullptr &&
         std::mktime(&created) <= handle.time + clock_skew;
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

/// The numbers of the jobs that qstat calls unknown or finished, in place of listing them.
std::set<std::string> unknown_jobs(const std::string& output) {
  std::set<std::string> numbers;
  for (const std::string_view line : split(output, '\n')) {
    if (!contains(line, "Unknown Job Id") && !contains(line, "Job has finished")) continue;
    numbers.insert(
        job_number(line.substr(std::min(line.find_first_of("0123456789"), line.size()))));
  }
  return numbers;
}

/// Those of the `jobs` that wait, at whatever remove, for one that has finished or is `gone`.
std::set<std::string> stranded_jobs(const std::map<std::string, QstatJob>& jobs,
                                    std::set<std::string> gone) {
  std::set<std::string> stranded;
  const auto is_gone = [&](const std::string& id) { return gone.contains(job_number(id)); };
  for (size_t known = SIZE_MAX; std::exchange(known, gone.size()) != gone.size();) {
    for (const auto& [id, job] : jobs) {
      const bool is_stranded = std::ranges::any_of(awaited_by(job), is_gone);
      const bool is_subjob = contains(id, "[") && !contains(id, "[]");
      if (is_stranded) stranded.insert(job_number(id));
      if (is_stranded || (job["job_state"] == "F" && !is_subjob)) gone.insert(job_number(id));
    }
  }
  return stranded;
}

/// NCAR's qstat answers from a cache, which lacks young jobs, unless it is told not to.
Finished ask_pbs(const Words& command) {
  return run_program(command, {{}, {}, {{"QSCACHE_BYPASS", "true"}}});
}

/// Whether the answer has these words. Some qstat programs complain on their standard output.
bool says(const Finished& answer, std::string_view words) {
  return contains(answer.err, words) || contains(answer.out, words);
}

/// False if the job is unknown or over. Throws after any other failure.
bool pbs_knows(const std::string& command, const Finished& answer) {
  if (says(answer, "Unknown Job Id") || says(answer, "Job has finished")) return false;
  if (answer.status == 0) return true;
  throw Error(answer.failure_of(command));
}

class PbsScheduler : public Scheduler {
 public:
  explicit PbsScheduler(bool is_torque) : is_torque_(is_torque) {}

  [[nodiscard]] std::string find(const std::filesystem::path& script) const override {
    const passwd* user = getpwuid(getuid());
    if (user == nullptr) return "";
    Words command = full_listing();
    const Finished own = ask_pbs({"qselect", "-u", user->pw_name});
    if (own.status != 0 || trim(own.out).empty()) return "";
    for (const std::string_view id : split(trim(own.out), '\n')) command.emplace_back(id);
    for (const auto& [id, job] : read_qstat(ask_pbs(command).out)) {
      const std::string arguments = job["submit_arguments"] + job["submit_args"];
      if (arguments.ends_with(script.string()) && id != environment("PBS_JOBID")) return id;
    }
    return "";
  }

  [[nodiscard]] std::vector<QueueEntries> query(std::span<const JobHandle> handles,
                                                bool seeks_stranded) const override {
    seeks_stranded = seeks_stranded && !is_torque_;
    std::map<std::string, std::string> ids;
    for (const JobHandle& handle : handles) ids.emplace(job_number(handle.id), handle.id);
    Finished answer;
    std::map<std::string, QstatJob> jobs;
    // Once more if one is held for a job that was not asked about.
    for (size_t asked = 0; std::exchange(asked, ids.size()) < ids.size();) {
      jobs = read_qstat((answer = list(ids)).out);
      for (const auto& job : jobs) {
        for (const std::string& id : awaited_by(job.second)) {
          if (seeks_stranded) ids.emplace(job_number(id), id);
        }
      }
    }
    if (jobs.empty()) pbs_knows("qstat", answer);
    const std::set<std::string> unknown = unknown_jobs(answer.err + '\n' + answer.out);
    const std::set<std::string> stranded =
        seeks_stranded ? stranded_jobs(jobs, unknown) : std::set<std::string>{};
    std::vector<QueueEntries> found;
    for (const JobHandle& handle : handles) {
      QueueEntries& its = found.emplace_back();
      const std::string number = job_number(handle.id);
      bool is_listed = false;
      for (auto job = jobs.lower_bound(number); job != jobs.end() && job->first.starts_with(number);
           ++job) {
        if (job_number(job->first) != number) continue;
        is_listed = true;
        if (!belongs_to(job->second, handle)) continue;
        QueueEntry& seen = its.entry_for(job->first) = sight_in_qstat(job->second);
        if (stranded.contains(number)) seen.phase = QueueEntry::Phase::stranded;
      }
      if (is_listed) continue;
      // Some of the jobs may be on a server that does not answer.
      if (unknown.contains(number)) {
        its.job.phase = QueueEntry::Phase::unlisted;
      } else if (answer.status != 0) {
        its.failure = "qstat failed: " + answer.err;
      }
    }
    return found;
  }

  bool cancel(const JobHandle& handle) const override {
    const std::string index = handle.element ? fmt::format("[{}]", *handle.element) : "[]";
    return pbs_knows("qdel", ask_pbs({"qdel", replaced(handle.id, "[]", index)}));
  }

  /// qrerun is for operators only, so the job submits its successor.
  [[nodiscard]] std::string repeat(const OwnJob& job, Words after,
                                   const std::string& log_name) const override {
    const auto id = environment("PBS_JOBID");
    if (!id) throw Error("this is not a PBS job");
    // PBS refuses to wait for a subjob.
    if (!first_in_environment({"PBS_ARRAY_INDEX", "PBS_ARRAYID"})) after.push_back(*id);
    const auto script = job.folder / successor_file;
    write_file_atomically(script, job.successor);
    Words options;
    if (!after.empty())
      options = {"-W", "depend=" + qsub_dependency("afterany", after, is_torque_)};
    if (job.has_scheduler_log) append(options, {"-o", job.folder / log_name});
    try {
      return qsub(options, script);
    } catch (const NoAnswer&) {
      std::string successor = find(script);
      if (successor.empty()) throw;
      return successor;
    }
  }

 protected:
  void submit_one(JobHandle& handle) const override { handle.id = qsub({}, handle.script); }

 private:
  static std::string qsub(Words command, const std::filesystem::path& script) {
    command.insert(command.begin(), "qsub");
    command.push_back(script);
    // PBS_DPREFIX would make qsub look for another word than #PBS, and a site's -V would pass
    // this job's index and GPUs on.
    const auto hides = [](const std::string& name) {
      return name == "PBS_DPREFIX" || name.starts_with("PBS_ARRAY") ||
             name == "CUDA_VISIBLE_DEVICES";
    };
    return id_from(command, {script.parent_path(), hides});
  }

  [[nodiscard]] Finished list(const std::map<std::string, std::string>& ids) const {
    Words command = full_listing();
    command.emplace_back("-t");
    for (const auto& id : ids) command.push_back(id.second);
    // To Torque, -x means XML; to PBS, finished jobs too, if the server keeps them.
    Words with_history = command;
    if (!is_torque_) with_history.insert(with_history.begin() + 1, "-x");
    const Finished answer = ask_pbs(with_history);
    return says(answer, "not configured to maintain job history") ? ask_pbs(command) : answer;
  }

  [[nodiscard]] Words full_listing() const {
    return is_torque_ ? Words{"qstat", "-f"} : Words{"qstat", "-f", "-F", "json"};
  }

  bool is_torque_;
};

}  // namespace

std::unique_ptr<Scheduler> make_pbs_scheduler(bool is_torque) {
  return std::make_unique<PbsScheduler>(is_torque);
}

}  // namespace gpubatch::batch
