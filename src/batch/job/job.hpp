#pragma once

#include "batch/job/expansion.hpp"
#include "batch/job/job_file.hpp"
#include "batch/job/site.hpp"

namespace gpubatch::batch {

/// One run of the program: a point of a sweep, a repeat of one, or the whole of a plain job.
struct Point {
  /// The sweep's keys and values.
  YamlNode values;
  Resources resources;
  /// What follows `gpubatch WORKLOAD`, or the user's command.
  Words arguments;
  Values env;

  /// The sweep's values, as "key=value ...".
  [[nodiscard]] std::string label() const;
};

/// Points that ask for the same resources, and so can be one job array.
struct Part {
  size_t first = 0;
  size_t count = 0;

  [[nodiscard]] size_t last() const { return first + count - 1; }
};

/// A job file resolved against a site.
struct Job {
  Job(JobFile job_file, Site job_site);

  JobFile file;
  Site site;
  std::string name;
  /// Empty for a command.
  std::string workload;
  bool launches_ranks = true;
  /// Whether each point has a folder of its own, as with a sweep or repeats.
  bool is_sweep = false;
  size_t repeat = 1;
  size_t max_parallel = 0;
  size_t max_restarts = 0;
  Words modules;
  Words setup;
  std::vector<Point> points;
  std::vector<Part> parts;
  /// Of what is allowed, but hardly meant. Each starts with its place.
  Words warnings;

  /// The name, made fit for a file.
  [[nodiscard]] std::string file_name() const;
  /// Refuses a job that lacks a resource that its site requires, or has more points than its
  /// queue holds.
  void check_acceptable() const;
};

}  // namespace gpubatch::batch
