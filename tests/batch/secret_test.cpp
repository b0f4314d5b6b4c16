// What other users of a cluster can read in a run's folder.

#include "batch/site_test.hpp"

namespace gpubatch::test {
namespace {

class Secret : public SiteTest {
 protected:
  const std::string job =
      "command: [sh, -c, 'echo \"$@\" | rev >>seen; [ $(wc -l <seen) = 2 ] || exit $0', "
      "'{{code}}',\n"
      "  '--token=${TOKEN}', '${TOKEN}/path', '{{swept}}']\n"
      "sweep: {code: [75, 0], swept: ['${TOKEN}']}\nmax_restarts: 1\nlaunch: once\n";
  const std::string reversed = "t3rc3s htap/t3rc3s t3rc3s=nekot--\n";
};

// Slurm makes a requeued job wait, and has no part in this.
INSTANTIATE_TEST_SUITE_P(Sites, Secret, ::testing::Values("local", "pbs"), name_of_site);

TEST_P(Secret, AVariableReachesTheCommandAndNoFileThatOthersCanRead) {
  folder.write("job.yaml", job);
  for (const std::string way : {"launch=once", "launch=per_rank", "pack=true"}) {
    const Outcome submitted =
        run("rm -rf run; TOKEN=s3cr3t gpubatch submit job.yaml --run-dir run --set " + way);
    ASSERT_EQ(finish(), 0) << submitted.err << ok("gpubatch logs run");
    EXPECT_EQ(folder.read("run/point-0/seen"), reversed + reversed);
    EXPECT_EQ(ok("grep -rl s3cr3t run | xargs stat -c %a"), "600\n");
    EXPECT_THAT(submitted.err + ok("gpubatch status run --json; gpubatch report run"),
                Not(HasSubstr("s3cr3t")));
  }
}

TEST_P(Secret, ARenderedScriptTakesItFromWhereItIsSubmitted) {
  folder.write("job.yaml", job);
  ok(fmt::format(
      "export TOKEN=s3cr3t; gpubatch render job.yaml >job.sh && {}",
      GetParam() == "local" ? "bash job.sh" : "qsub job.sh && while run-next; do :; done"));
  EXPECT_EQ(ok("cat runs/*/point-0/seen; ! grep -r s3cr3t job.sh runs"), reversed + reversed);
}

using Snapshots = JobTest;

TEST_F(Snapshots, WhatWasPrivateStaysPrivate) {
  ok("mkdir -m 700 private hidden; mkdir -p open/shut; chmod 750 open/shut; "
     "touch private/a hidden/b open/c; ln -s ../hidden/b open/link");
  ASSERT_EQ(
      submit("command: ['true']\nlaunch: once\nsnapshot: [private, hidden/b, open]", "--site local")
          .status,
      0);
  EXPECT_EQ(
      ok("cd run; stat -c '%a %n' . private hidden/b open open/{c,link,shut}"),
      "755 .\n700 private\n600 hidden/b\n755 open\n644 open/c\n600 open/link\n750 open/shut\n");
}

}  // namespace
}  // namespace gpubatch::test
