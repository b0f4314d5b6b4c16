// What other users of a cluster can read in a run's folder.

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#include <array>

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

TEST_P(Secret, AValueThatTheLaunchWouldChangeIsRefusedAndNotShown) {
  preamble += "; export TOKEN=s3cr3t@MASTER_PORT@";
  const std::string message = refusal("command: [echo, '${TOKEN}']\nlaunch: torch", "");
  EXPECT_THAT(message, HasSubstr("@MASTER_PORT@ cannot be text"));
  EXPECT_THAT(message, Not(HasSubstr("s3cr3t")));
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

TEST_F(Snapshots, WhatWasSharedWithOneUserIsNotOpenedToTheGroup) {
  ok("mkdir shared; touch shared/a");
  // As `setfacl -m u:1234:rx` leaves a private folder, whose mode then shows as 750.
  const std::array<posix_acl_xattr_entry, 5> entries{{{ACL_USER_OBJ, 7, 0},
                                                      {ACL_USER, 5, 1234},
                                                      {ACL_GROUP_OBJ, 0, 0},
                                                      {ACL_MASK, 5, 0},
                                                      {ACL_OTHER, 0, 0}}};
  const struct {
    posix_acl_xattr_header header;
    decltype(entries) rest;
  } acl{{POSIX_ACL_XATTR_VERSION}, entries};
  const std::string path = std::filesystem::path(folder.path()) / "shared";
  if (setxattr(path.c_str(), "system.posix_acl_access", &acl, sizeof acl, 0) != 0)
    GTEST_SKIP() << "this file system has no ACLs";
  ASSERT_EQ(submit("command: ['true']\nlaunch: once\nsnapshot: [shared]", "--site local").status,
            0);
  EXPECT_EQ(ok("stat -c %a run/shared run/shared/a"), "700\n600\n");
}

}  // namespace
}  // namespace gpubatch::test
