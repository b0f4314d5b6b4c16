#pragma once

#include "batch/job/job.hpp"
#include "check/case.hpp"

namespace gpubatch::check {

/// One job to submit, and its cases.
struct Trial {
  /// Nothing if the file was refused. Its one case then says why.
  std::optional<batch::Job> job;
  /// The name of its run's folder, within the check's folder.
  std::string folder_name;
  /// One for each point.
  Cases cases;

  void fail(Verdict how, const std::string& problem);
};

/// What a check is to run.
struct Selection {
  /// Job files, and folders of them.
  batch::Words paths;
  batch::Site site;
  /// The arguments of --set.
  batch::Words changes;
  /// If there are any, each job runs on each.
  batch::Words hosts;
};

/// Refuses a path that is not there or holds no job. A job that is at fault fails only itself.
std::vector<Trial> plan_trials(const Selection& selection);

}  // namespace gpubatch::check
