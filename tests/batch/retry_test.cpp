// Points that fail, and are tried again.

#include "batch/site_test.hpp"

namespace gpubatch::test {
namespace {

class Retry : public SiteTest {
 protected:
  /// Exits with `code` until try number `tries`.
  const std::string flaky =
      "command: [sh, -c, 'echo >>starts; echo try $(wc -l <starts); [ $(wc -l <starts) -ge $0 ] || "
      "exit $1', "
      "'{{tries}}', '{{code}}']\nlaunch: once\nretries: 1\n"
      "sweep: [{tries: 2, code: 5}, {tries: 9, code: 5}, {tries: 2, code: 2}, {tries: 1, code: "
      "5}]\n";

  void expect_outcome_of_flaky() {
    EXPECT_EQ(finish(), 5);
    EXPECT_EQ(states(), "complete failed failed complete");
    EXPECT_EQ(ok("for point in run/point-*; do wc -l <$point/starts; done"), "2\n2\n1\n1\n");
    EXPECT_THAT(ok("gpubatch logs run/point-0"),
                ::testing::ContainsRegex("try 1\n.*retry 1 of at most 1\n.*try 2\n"));
    const Json points = status()["points"];
    EXPECT_EQ(points[1]["retries"], 1);
    EXPECT_EQ(points[1]["reason"], "the command exited with status 5");
    EXPECT_THAT(points[2]["reason"].dump(), HasSubstr("bad usage is not retried"));
  }
};

INSTANTIATE_TEST_SUITE_P(Sites, Retry, every_site, name_of_site);

TEST_P(Retry, AFailureIsTriedAgainButBadUsageIsNot) {
  enqueue(flaky);
  // Meanwhile, since Slurm makes a requeued job wait.
  folder.write(
      "setup.yaml",
      "command: [touch, started]\nlaunch: once\nretries: 1\nsetup: ['! mkdir tried || exit 1']");
  folder.write("next.yaml", "command: [ls, ../setup/started]\nlaunch: once");
  ok("gpubatch submit setup.yaml --run-dir setup && gpubatch submit next.yaml --after setup "
     "--run-dir next");
  expect_outcome_of_flaky();
  EXPECT_EQ(finish("next"), 0);
  EXPECT_THAT(ok("gpubatch report setup"), HasSubstr("tried again"));
}

TEST_P(Retry, InAPackToo) {
  enqueue(flaky + "pack: {at_once: 2}");
  expect_outcome_of_flaky();
}

class QsubRetry : public SiteTest {};

INSTANTIATE_TEST_SUITE_P(Sites, QsubRetry, ::testing::Values("pbs", "torque"), name_of_site);

TEST_P(QsubRetry, TheWalltimeIsRetriedButACancelIsNot) {
  const std::string job =
      "command: ['true']\nlaunch: once\nretries: 1\nresources: {walltime: 2s}\n";
  complete(job + "setup: ['! mkdir tried || { sleep 1.1; kill -TERM $$; }']");
  EXPECT_EQ(ok("ls run/scheduler*"), "run/scheduler.1.log\nrun/scheduler.log\n");

  enqueue(job + "setup: ['kill -TERM $$']", "--set resources.walltime=1h");
  finish();
  EXPECT_EQ(status()["state"], "cancelled");
  EXPECT_EQ(status()["retries"], 0);
}

TEST_P(QsubRetry, TheKillOfAnEarlierJobIsNotTakenForThisOnes) {
  ok("echo $PWD/run/tried >overdue");
  enqueue("command: ['true']\nlaunch: once\nsetup: [mkdir tried, sleep 200]");
  finish();
  EXPECT_THAT(status()["reason"].dump(), HasSubstr("job killed"));
  const std::map<std::string, std::string> states{{"kill -TERM $$", "cancelled"},
                                                  {"exit 2", "failed"}};
  for (const auto& ending : states) {
    ok("gpubatch resume run --set retries=1 --set 'setup=[" + ending.first + "]'");
    finish();
    EXPECT_EQ(status()["state"], ending.second);
    EXPECT_EQ(status()["retries"], 0);
    EXPECT_THAT(status()["reason"].dump(), Not(HasSubstr("job killed")));
  }
}

TEST_P(QsubRetry, ACommandThatOutlivesItsTermIsRetried) {
  ok("echo $PWD/run/tried >overdue");
  complete(
      "command: [sh, -c, 'trap \"\" TERM; ! mkdir tried || sleep 200']\nlaunch: once\nretries: 1\n"
      "resources: {walltime: 2s}\nsetup: ['[ -e tried ] || sleep 1']");
  EXPECT_EQ(status()["retries"], 1);
}

TEST_P(QsubRetry, APackThatItsWalltimeEndsGoesOn) {
  // The second point's first start outlasts the walltime, when all of the job gets a TERM.
  // If the first point is slow, the job stops after it, which takes one more restart.
  complete(
      "command: [sh, -c, 'echo >>starts; [ $0 = 0 ] || ! mkdir tried || { sleep 2.1; kill -TERM "
      "$JOB $PPID; sleep 200; }', '{{i}}']\n"
      "sweep: {i: {range: 2}}\npack: true\nmax_restarts: 2\nresources: {walltime: 4s}\nsetup: "
      "[export JOB=$$]");
  EXPECT_EQ(ok("cat run/point-0/starts; wc -l <run/point-1/starts"), "\n2\n");
}

TEST_P(QsubRetry, ALostJobIsLeftToResume) {
  enqueue("command: ['true']\nlaunch: once\nretries: 1\nsetup: ['! mkdir tried || kill -KILL $$']");
  ok("run-next");
  EXPECT_EQ(status()["state"], "lost");
  EXPECT_THAT(status()["reason"].dump(), HasSubstr("nothing was left running to retry it"));
  ok("gpubatch resume run");
  EXPECT_EQ(finish(), 0);
}

using LocalRetry = JobTest;

TEST_F(LocalRetry, ALostPointIsRetriedByTheScriptThatOutlivesIt) {
  EXPECT_EQ(submit("command: ['true']\nlaunch: once\nretries: 1\nsetup: ['! mkdir tried || kill "
                   "-KILL $BASHPID']",
                   "--site local")
                .status,
            0);
  EXPECT_EQ(status()["retries"], 1);
}

}  // namespace
}  // namespace gpubatch::test
