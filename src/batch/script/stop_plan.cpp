#include "batch/script/stop_plan.hpp"

#include <fmt/format.h>

namespace gpubatch::batch {
namespace {

/// Room for the launcher to start, for a slow disk, and for queueing the job again.
size_t margin_for(const YamlNode& written, size_t walltime) {
  if (!written) return std::min(std::clamp<size_t>(walltime / 10, 30, 600), walltime / 2);
  const size_t margin = read_walltime(written);
  if (margin >= walltime) {
    written.refuse(
        fmt::format("leaves no time to work in a walltime of {}", format_walltime(walltime)));
  }
  return margin;
}

bool passes_option(const Point& point, const std::string& name) {
  return is_among(name, point.arguments);
}

}  // namespace

StopPlan::StopPlan(const Job& job, const Point& point) {
  const bool saves =
      job.workload.empty() ? job.max_restarts > 0 : passes_option(point, "--checkpoint");
  // A pack stops between points, whatever they can do.
  takes_warning = saves || job.pack;
  if (job.max_restarts > 0 && !takes_warning) {
    job.file.root["max_restarts"].refuse("a job cannot continue with its checkpoint turned off");
  }
  const size_t walltime = point.resources.seconds;
  if (!takes_warning || walltime == 0) return;
  margin = margin_for(job.file.root["save_margin"], walltime);
  limits_workload = saves && !job.workload.empty() && !passes_option(point, "--time-limit");
  if (job.workload.empty() || job.pack || limits_workload) deadline = walltime - margin;
}

}  // namespace gpubatch::batch
