#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/json.hpp"
#include "support/folder.hpp"
#include "support/shell.hpp"

namespace gpubatch::test {

using ::testing::HasSubstr;
using ::testing::Not;

/// A path in the source tree.
std::string source_path(const std::string& name);

/// Drives the front end as a user does, in a folder that is also $HOME.
class JobTest : public ::testing::Test {
 protected:
  /// Text that a careless script would run, split or cut short.
  static const std::string awkward_text;
  /// A job whose ranks each write their CUDA_VISIBLE_DEVICES to gpu-RANK.
  static const std::string gpu_report_job;

  /// For SetUp: makes the site a real Slurm, which starts once for all tests. Without Slurm, skips
  /// the test.
  void use_slurm();

  Outcome run(const std::string& command);
  /// Its standard output. It must succeed.
  std::string ok(const std::string& command);

  /// Writes job.yaml and renders it.
  std::string render(const std::string& job, const std::string& arguments);
  /// Writes job.yaml, and submits it to the folder "run" and waits.
  Outcome submit(const std::string& job, const std::string& arguments);
  /// The message with which `submit` refuses the job, leaving nothing behind.
  std::string refusal(const std::string& job, const std::string& arguments = "--site local");

  /// The start of a job that takes the covariance of real images, in several tasks.
  static std::string cov_job();
  /// Expects the bytes that cov_job() gives when it is run directly.
  void expect_right_covariance(const std::string& run_folder, std::size_t ranks);

  /// cov_job(), with a time limit that lets each start do one round and no more.
  static std::string hurried_cov_job();
  /// The start of a command job that exits with 75 until its start number `starts`, and counts
  /// them in the file "starts".
  static std::string stopping_job(const std::string& starts);

  /// The start of a command job whose rank 1 exits at once with `exit_status`, while the others
  /// write the file "saved" and exit with 75: some seconds after a stop, and minutes after a
  /// failure, so that only their being killed decides whether the file is there.
  static std::string uneven_ranks_job(int exit_status);
  /// The start of a command job whose ranks write ready-RANK, and on USR1 add a line to saved-RANK
  /// and exit with 75. It completes if that file is there.
  static const std::string saving_job;

  Json read_json(const std::string& name) { return Json::parse(folder.read(name)); }
  Json status(const std::string& run_folder = "run");
  /// Runs `check` in the folder "check", and expects `exit_status`. Gives "NAME: VERDICT" lines.
  std::string check(const std::string& arguments, int exit_status);
  /// What went wrong with one case of that check.
  std::string problems(std::size_t number);
  /// Puts a bash script on PATH.
  void install(const std::string& name, const std::string& body);
  /// Returns when a job has made the file.
  void await(const std::string& name);
  /// Returns when a job has written to the file, which a shell makes before it writes.
  void await_text(const std::string& name);
  /// Whether the process lives whose pid is in the file.
  bool is_alive(const std::string& pid_file);
  /// Returns when the run's newest start has saved, by which time it is ready for USR1.
  void await_checkpoint(const std::string& run_folder);

  Folder folder;
  /// Shell lines that come before every command.
  std::string preamble;
};

}  // namespace gpubatch::test
