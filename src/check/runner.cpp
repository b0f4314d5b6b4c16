#include "check/runner.hpp"

#include <fmt/format.h>

#include <list>

#include "batch/run/halt.hpp"
#include "batch/run/submit.hpp"
#include "batch/run/watch.hpp"
#include "check/case.hpp"
#include "check/results.hpp"
#include "core/file.hpp"
#include "core/units.hpp"

namespace gpubatch::check {
namespace {

class Runner {
 public:
  Runner(std::vector<Trial>& trials, const RunOptions& options, const Interruption& interruption)
      : trials_(trials), options_(options), interruption_(interruption) {}

  void run() {
    size_t next = 0;
    while (goes_on() && (next < trials_.size() || !flights_.empty())) {
      if (next < trials_.size() && flights_.size() < options_.parallel) {
        start(trials_[next++]);
      } else if (!look_at_all()) {
        interruption_.sleep(std::min(pause(), options_.timeout - elapsed_.seconds()));
      }
    }

    const bool interrupted = interruption_.came();
    const Verdict verdict = interrupted ? Verdict::cancelled : Verdict::timeout;
    const std::string when = interrupted ? "when the check was interrupted"
                                         : "at the timeout of " + format_duration(options_.timeout);
    for (const Flight& flight : flights_) abandon(flight, verdict, when);
    for (; next < trials_.size(); ++next) {
      if (trials_[next].job) trials_[next].fail(verdict, "not yet submitted " + when);
    }
  }

 private:
  /// A trial that the scheduler has.
  struct Flight {
    Trial& trial;
    std::filesystem::path folder;
    batch::Watch watch;
  };

  [[nodiscard]] bool goes_on() const {
    return !interruption_.came() && elapsed_.seconds() < options_.timeout;
  }

  void start(Trial& trial) {
    if (!trial.job) return finish(trial);
    try {
      const Interruption::Hold hold;
      const batch::SubmittedRun run =
          batch::submit(*trial.job, {options_.gpubatch, options_.folder / trial.folder_name, {}});
      flights_.push_back({trial, run.folder, batch::Watch(run.folder)});
      for (size_t i = 0; i < trial.cases.size(); ++i) trial.cases[i].folder = run.folder_of(i);
    } catch (const std::exception& error) {
      trial.fail(Verdict::refused, error.what());
      finish(trial);
    }
  }

  /// Whether that made room for another job, or ended the last.
  bool look_at_all() {
    const bool was_full = flights_.size() == options_.parallel;
    const size_t ended =
        flights_.remove_if([&](Flight& flight) { return goes_on() && look(flight); });
    return ended > 0 && (was_full || flights_.empty());
  }

  /// Whether it has ended.
  bool look(Flight& flight) {
    Trial& trial = flight.trial;
    try {
      const auto status = flight.watch.look();
      if (!status) return false;
      for (size_t i = 0; i < trial.cases.size(); ++i) {
        judge(trial.cases[i], status->points.at(i), trial.job->file.root["expect"]);
      }
      finish(trial);
    } catch (const std::exception& error) {
      trial.fail(Verdict::failed, fmt::format("cannot follow the job: {}", error.what()));
      abandon(flight, Verdict::failed, "at that time");
    }
    return true;
  }

  /// Cancels the run. Points that ended in time are judged as usual.
  void abandon(const Flight& flight, Verdict verdict, const std::string& when) {
    Trial& trial = flight.trial;
    try {
      batch::SubmittedRun run = batch::SubmittedRun::load(flight.folder);
      const batch::RunStatus status = survey(run);
      for (size_t i = 0; i < trial.cases.size(); ++i) {
        const batch::PointStatus& point = status.points.at(i);
        if (!status.doubt.empty() && point.state == batch::State::lost) {
          trial.cases[i].fail(verdict, fmt::format("not seen to end {}: {}", when, status.doubt));
        } else if (!point.has_ended()) {
          const std::string why = point.reason.empty() ? "" : " (" + point.reason + ")";
          trial.cases[i].fail(verdict,
                              fmt::format("still {} {}{}", name_of(point.state), when, why));
        } else {
          judge(trial.cases[i], point, trial.job->file.root["expect"]);
        }
      }
      batch::cancel(run, status);
    } catch (const std::exception& error) {
      trial.fail(verdict, fmt::format("cannot cancel the job: {}; try gpubatch cancel {}",
                                      error.what(), batch::shell_word(flight.folder.string())));
    }
    finish(trial);
  }

  void finish(Trial& trial) {
    if (options_.baseline) options_.baseline->compare(trial.cases);
    ++finished_;
    for (const Case& each : trial.cases) {
      print_message(fmt::format("[{}/{}] {}: {}\n", finished_, trials_.size(), one_line(each.name),
                                name_of(each.verdict)));
    }
  }

  [[nodiscard]] double pause() const {
    // Each job costs a query, and a scheduler is shared by all its users.
    constexpr double seconds_per_query = 0.2;
    const auto sooner = [](const Flight& left, const Flight& right) {
      return left.watch.pause() < right.watch.pause();
    };
    return std::min_element(flights_.begin(), flights_.end(), sooner)->watch.pause() +
           seconds_per_query * static_cast<double>(flights_.size() - 1);
  }

  std::vector<Trial>& trials_;
  const RunOptions& options_;
  const Interruption& interruption_;
  Stopwatch elapsed_;
  std::list<Flight> flights_;
  size_t finished_ = 0;
};

}  // namespace

Cases run_trials(std::vector<Trial> trials, const RunOptions& options,
                 const Interruption& interruption) {
  Runner(trials, options, interruption).run();
  Cases cases;
  for (const Trial& trial : trials)
    cases.insert(cases.end(), trial.cases.begin(), trial.cases.end());
  return cases;
}

}  // namespace gpubatch::check
