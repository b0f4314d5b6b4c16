#pragma once

#include "batch/job_test.hpp"

namespace gpubatch::test {

/// One test for each site: local, a real Slurm, and the stand-ins for PBS and Torque.
class SiteTest : public JobTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "slurm") return use_slurm();
    preamble = fmt::format("mkdir -p queue; export GPUBATCH_SITE={} PATH=$PWD/bin:'{}':$PATH",
                           GetParam(), source_path("tests/batch/stand-ins"));
  }

  /// Writes job.yaml and submits it to the folder "run". On PBS and Torque, it stays queued.
  void enqueue(const std::string& job, const std::string& arguments = "") {
    folder.write("job.yaml", job);
    ok("rm -rf run; gpubatch submit job.yaml --run-dir run " + arguments);
  }

  /// Lets the queue move, and returns at once.
  void release() { ok(fmt::format("flock queue.lock sh -c '{}' >/dev/null 2>&1 &", drain())); }

  /// Lets the queue empty, and gives the exit status of waiting for the run.
  int finish(const std::string& run_folder = "run") {
    return run(fmt::format("flock queue.lock sh -c '{}'; gpubatch status --wait {}", drain(),
                           run_folder))
        .status;
  }

  void complete(const std::string& job, const std::string& arguments = "") {
    enqueue(job, arguments);
    ASSERT_EQ(finish(), 0) << ok("gpubatch status run; gpubatch logs run");
  }

  /// Of a sweep's points, or a pipeline's steps.
  std::string states(const std::string& run_folder = "run") {
    const Json whole = status(run_folder);
    std::string list;
    for (const Json& part : whole[whole.contains("steps") ? "steps" : "points"]) {
      list += (list.empty() ? "" : " ") + part["state"].get<std::string>();
    }
    return list;
  }

  [[nodiscard]] std::string real_path(const std::string& name = "") const {
    return std::filesystem::canonical(folder.path()).string() + name;
  }

 private:
  static std::string drain() {
    return GetParam() == "pbs" || GetParam() == "torque" ? "while run-next; do :; done" : ":";
  }
};

inline const auto every_site = ::testing::Values("local", "slurm", "pbs", "torque");
inline std::string name_of_site(const ::testing::TestParamInfo<std::string>& site) {
  return site.param;
}

}  // namespace gpubatch::test
