#pragma once

#include <memory>

#include "batch/job/job.hpp"
#include "batch/run_files.hpp"
#include "batch/script/template.hpp"

namespace gpubatch::batch {

/// What must succeed before a job starts.
struct Dependencies {
  /// Job ids; locally, run folders.
  Words jobs;
  /// The folders of the runs that the job waits for, so that it can check them.
  Words runs;
  /// Whether they may go on in other jobs, which the scheduler cannot be told of yet.
  bool jobs_may_change = false;
};

/// What the directives of one script must say.
struct ScriptRequest {
  const Job& job;
  Part part;
  /// The run's folder, if it exists when the script is submitted; else empty.
  std::filesystem::path folder;
  Dependencies after;

  [[nodiscard]] const Resources& resources() const { return job.first_point_of(part).resources; }
  [[nodiscard]] bool is_array() const { return part.count > 1; }
  /// "0-9%2", or nothing.
  [[nodiscard]] std::string array_range() const;
  /// The prefix of the names of the folders that its jobs run in.
  [[nodiscard]] std::string_view prefix() const { return job.pack ? pack_prefix : point_prefix; }
  /// The log's path from the run's folder, given the scheduler's sign for an array's index.
  [[nodiscard]] std::string log_name(const std::string& index_sign,
                                     std::string_view file = log_file) const;
};

/// How one scheduler wants a job described.
class Dialect {
 public:
  virtual ~Dialect() = default;

  /// "#SBATCH" or "#PBS"; empty where there are no directives.
  [[nodiscard]] virtual std::string prefix() const = 0;
  [[nodiscard]] virtual std::string template_path() const = 0;
  /// Adds the values of the directives, quoted. Refuses what the scheduler cannot be told.
  virtual void describe(const ScriptRequest& request, View& view) const = 0;
  /// What a directive's arguments settle, named so that two that clash share a name.
  [[nodiscard]] virtual Words subjects(const Words& arguments) const = 0;
  /// Subjects after which the scheduler would not queue the script and print its id.
  [[nodiscard]] virtual Words barred_subjects() const { return {}; }
  /// Directives for what neither the job, the site nor the template settles.
  [[nodiscard]] virtual Words default_directives(const ScriptRequest&) const { return {}; }
};

std::unique_ptr<Dialect> make_dialect(const std::string& name);
std::unique_ptr<Dialect> make_slurm_dialect();
/// pbs, pbs-totals or torque.
std::unique_ptr<Dialect> make_pbs_dialect(const std::string& name);

/// The value of qsub's depend=, for `condition` afterok or afterany.
std::string qsub_dependency(const std::string& condition, const Words& ids, bool is_torque);

/// Rounded up to whole mebibytes, with `giga` or `mega` for the unit. Nothing for zero.
std::string whole_memory(size_t bytes, std::string_view giga, std::string_view mega);

struct Directives {
  /// `head` has the template's own. Refuses a raw one that clashes with those.
  Directives(const ScriptRequest& request, const Dialect& dialect, const std::string& head);

  /// The site's and the job's, without their prefix. The job's replace the site's.
  Words raw;
  /// What the template's and the raw ones settle.
  Words subjects;
};

}  // namespace gpubatch::batch
