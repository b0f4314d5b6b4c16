#pragma once

#include <ctime>

#include "engine/command/workload.hpp"
#include "engine/model/runner.hpp"
#include "engine/plan/budget.hpp"
#include "engine/plan/tally.hpp"

namespace gpubatch::engine {

/// What is known of a run. Rank 0's is kept up to date, so it is worth writing whatever happens.
/// docs/record.md is the reference for its JSON.
struct Record {
  /// What one rank has done. It travels as bytes.
  struct Account {
    size_t tasks = 0;
    double seconds = 0;
    double kernel_seconds = 0;
    size_t peak_host_bytes = 0;
    size_t bytes_read = 0;
    size_t bytes_written = 0;
    size_t resident_bytes = 0;
    size_t spilled_bytes = 0;
  };
  struct Rank {
    Placement placement;
    Account account{};
  };
  struct Plan {
    Backend backend;
    Budget budget;  ///< of the pass that takes the most memory
  };
  struct Check {
    std::string name;
    bool passed;
    size_t compared;
    double worst_error;
    double rtol;
  };

  const Workload& workload;
  std::vector<std::string> arguments;
  std::multimap<std::string, std::string> options{};
  std::time_t started = std::time(nullptr);
  std::string mpi_version{};  ///< empty in a dry run

  Inputs inputs{};
  std::vector<OutputSpec> outputs{};  ///< those that have files
  std::vector<Rank> ranks{};
  std::string backend_reason{};
  std::vector<std::string> earlier_devices{};  ///< of other models, in the runs before a resume
  Distribution distribution = Distribution::read;
  std::optional<Plan> plan{};
  std::vector<std::string> warnings{};
  size_t warnings_printed = 0;

  Tally tally{};
  double setup_seconds = 0;
  double write_seconds = 0;
  double total_seconds = 0;
  std::vector<double> pass_seconds{};

  bool has_result = false;  ///< and the outputs are in place, though a check may yet fail
  Json result = Json::object();
  std::vector<Check> checks{};
  std::optional<Error> failure{};

  [[nodiscard]] bool is_dry_run() const { return mpi_version.empty(); }
  /// Counts a pass that is about to begin.
  void add_pass(const Job& job, const Pass& pass, const Budget& budget);
  /// Forgets the passes so far, and all but the first warnings.
  void start_again(size_t warnings_kept);
  /// Those that are not printed yet.
  void print_warnings(const Settings& settings);
  /// At once, since how a file was read may be why the job is then refused.
  void warn_of_inputs(const Settings& settings);
};

/// With only the first file of each input.
Json describe(const Record& record);
/// With every file.
std::string record_text(const Record& record);

}  // namespace gpubatch::engine
