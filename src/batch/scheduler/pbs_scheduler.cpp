#include <charconv>

#include "batch/process.hpp"
#include "batch/run/run.hpp"
#include "batch/scheduler/qsub_successor.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "core/atomic_file.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

using Attributes = std::map<std::string, std::string>;

/// The attributes of each job, by id. PBS's JSON is invalid whenever a variable holds an odd
/// character, but like Torque's text it has one attribute to a line, so both are read by line.
std::map<std::string, Attributes> read_qstat(const std::string& output) {
  std::map<std::string, Attributes> jobs;
  Attributes* job = nullptr;
  for (const std::string_view whole_line : split(output, '\n')) {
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
      job->emplace(to_lower(key), value);
    }
  }
  return jobs;
}

Sighting interpret(Attributes job) {
  using enum Sighting::Phase;
  const std::string& state = job["job_state"];
  const std::string& comment = job["comment"];
  if (is_among(state, {"Q", "H", "W", "T", "M"})) return {queued, comment, {}};
  if (!is_among(state, {"F", "C", "X"})) return {running, "", {}};

  const std::string& text = job["exit_status"];
  int status = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), status).ec != std::errc{}) {
    // It never ran: it was deleted, or its dependency failed. X is a subjob with no history.
    return {state == "X" ? ended : cancelled, comment, {}};
  }
  constexpr int terminated = 256 + 15;
  if (status == terminated) return {cancelled, comment, {}};
  if (status == 0) return {ended, "", {}};
  // Negative statuses are the scheduler's own, such as for walltime; past 256 are signals.
  return {failed, comment, status < 0 ? 1 : status > 256 ? status - 128 : status};
}

class PbsScheduler : public Scheduler {
 public:
  explicit PbsScheduler(bool is_torque) : is_torque_(is_torque) {}

  [[nodiscard]] Sightings query(const std::string& id) const override {
    const auto qstat = [&](Words command) {
      if (contains(id, "[]")) command.emplace_back("-t");
      command.push_back(id);
      return run_program(command);
    };
    // To Torque, -x means XML; to PBS, finished jobs too, if the server keeps them.
    Finished answer =
        is_torque_ ? qstat({"qstat", "-f"}) : qstat({"qstat", "-x", "-f", "-F", "json"});
    if (contains(answer.err, "not configured to maintain job history")) {
      answer = qstat({"qstat", "-f", "-F", "json"});
    }
    if (answer.status != 0 && !is_gone(answer)) throw Error("qstat failed: " + answer.err);
    Sightings sightings;
    for (const auto& job : read_qstat(answer.out)) {
      sightings.entry_for(job.first) = interpret(job.second);
    }
    return sightings;
  }

  void cancel(const std::string& id) const override {
    const Finished answer = run_program({"qdel", id});
    if (answer.status != 0 && !is_gone(answer)) throw Error("qdel failed: " + answer.err);
  }

  /// qrerun is for operators only, so the job submits its successor.
  [[nodiscard]] std::string repeat(const OwnJob& job, Words after) const override {
    const auto id = environment("PBS_JOBID");
    if (!id) throw Error("this is not a PBS job");
    const std::string index = first_in_environment({"PBS_ARRAY_INDEX", "PBS_ARRAYID"}).value_or("");
    // PBS refuses to wait for a subjob. There is no need: its program has ended.
    if (index.empty()) after.push_back(*id);
    const auto script = job.folder / successor_file;
    write_file_atomically(
        script, successor_script(File::open(job.script).read_text(0, SIZE_MAX), job.folder, index));
    if (after.empty()) return qsub({}, script);
    return qsub({"-W", "depend=" + qsub_dependency("afterany", after, is_torque_)}, script);
  }

 protected:
  [[nodiscard]] std::string submit_one(const std::filesystem::path& script) const override {
    return qsub({}, script);
  }

 private:
  static std::string qsub(Words command, const std::filesystem::path& script) {
    command.insert(command.begin(), "qsub");
    command.push_back(script);
    // PBS_DPREFIX would make qsub look for another word than #PBS, and a site's -V would pass
    // this job's index on.
    const auto hides = [](const std::string& name) {
      return name == "PBS_DPREFIX" || name.starts_with("PBS_ARRAY");
    };
    return id_in(output_of(command, {script.parent_path(), hides}));
  }

  static bool is_gone(const Finished& answer) {
    return contains(answer.err, "Unknown Job Id") || contains(answer.err, "Job has finished");
  }

  bool is_torque_;
};

}  // namespace

std::unique_ptr<Scheduler> make_pbs_scheduler(bool is_torque) {
  return std::make_unique<PbsScheduler>(is_torque);
}

}  // namespace gpubatch::batch
