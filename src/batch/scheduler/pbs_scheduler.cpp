#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <set>

#include "batch/process.hpp"
#include "batch/run_files.hpp"
#include "batch/scheduler/qstat.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/script/dialect.hpp"
#include "core/atomic_file.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

/// NCAR's qstat answers from a cache, which lacks young jobs, unless it is told not to.
Finished ask_pbs(const Words& command) {
  return run_program(command, {{}, {}, {{"QSCACHE_BYPASS", "true"}}});
}

/// That qstat complains on its standard output.
bool says(const Finished& answer, std::string_view words) {
  return contains(answer.err, words) || contains(answer.out, words);
}

/// False if the job is unknown or over. Throws after any other failure.
bool pbs_knows(const std::string& command, const Finished& answer) {
  if (says(answer, "Unknown Job Id") || says(answer, "Job has finished")) return false;
  if (answer.status == 0) return true;
  throw Error(fmt::format("{} failed with status {}: {}", command, answer.status,
                          answer.err.empty() ? trim(answer.out) : answer.err));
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
      if (job.runs(script) && id != environment("PBS_JOBID")) return id;
    }
    return "";
  }

  [[nodiscard]] std::vector<Sightings> query(std::span<const Ticket> tickets,
                                             bool seeks_stranded) const override {
    seeks_stranded = seeks_stranded && !is_torque_;
    std::map<std::string, std::string> ids;
    for (const Ticket& ticket : tickets) ids.emplace(job_number(ticket.id), ticket.id);
    Finished answer;
    std::map<std::string, QstatJob> jobs;
    // Once more if one is held for a job that was not asked about.
    for (size_t asked = 0; std::exchange(asked, ids.size()) < ids.size();) {
      jobs = read_qstat((answer = list(ids)).out);
      for (const auto& job : jobs) {
        for (const std::string& id : job.second.awaited()) {
          if (seeks_stranded) ids.emplace(job_number(id), id);
        }
      }
    }
    if (jobs.empty()) pbs_knows("qstat", answer);
    const std::set<std::string> unknown = unknown_jobs(answer.err + '\n' + answer.out);
    const std::set<std::string> stranded =
        seeks_stranded ? stranded_jobs(jobs, unknown) : std::set<std::string>{};
    std::vector<Sightings> found;
    for (const Ticket& ticket : tickets) {
      Sightings& its = found.emplace_back();
      const std::string number = job_number(ticket.id);
      bool is_listed = false;
      for (auto job = jobs.lower_bound(number); job != jobs.end() && job->first.starts_with(number);
           ++job) {
        if (job_number(job->first) != number) continue;
        is_listed = true;
        if (!job->second.belongs_to(ticket)) continue;
        Sighting& seen = its.entry_for(job->first) = job->second.sighting();
        if (stranded.contains(number)) seen.phase = Sighting::Phase::stranded;
      }
      if (is_listed) continue;
      // Some of the jobs may be on a server that does not answer.
      if (unknown.contains(number)) {
        its.job.phase = Sighting::Phase::unlisted;
      } else if (answer.status != 0) {
        its.failure = "qstat failed: " + answer.err;
      }
    }
    return found;
  }

  bool cancel(const Ticket& ticket) const override {
    const std::string index = ticket.element ? fmt::format("[{}]", *ticket.element) : "[]";
    return pbs_knows("qdel", ask_pbs({"qdel", replaced(ticket.id, "[]", index)}));
  }

  [[nodiscard]] bool repeats_as_new_job() const override { return true; }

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
  void submit_one(Ticket& ticket) const override { ticket.id = qsub({}, ticket.script); }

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
