// Run folders that gpubatch 0.1.0 wrote, which must stay usable.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class FormatOne : public JobTest {
 protected:
  void SetUp() override {
    const std::string stand_ins = source_path("tests/batch/stand-ins");
    preamble = fmt::format("PATH='{}':$PATH", stand_ins);
    ok(fmt::format(R"sh(cp -r '{}'/*/ . && sed -i "s|@HOME@|$(pwd -P)|; s|@STAND_INS@|{}|
      s|@BIN@|$(dirname "$(command -v gpubatch)")|" */*.json */*.sh)sh",
                   source_path("tests/batch/format-1"), stand_ins));
  }
};

TEST_F(FormatOne, StatusReportAndResumeReadIt) {
  EXPECT_EQ(status("pi")["state"], "complete");
  const Json points = status("sweep")["points"];
  EXPECT_EQ(points[0]["state"], "complete");
  EXPECT_EQ(points[1]["state"], "stopped");
  EXPECT_EQ(points[1]["job_id"], "14.server");
  EXPECT_EQ(points[1]["restarts"], 1);
  const std::string table = ok("gpubatch report pi sweep | tr -s ' '");
  EXPECT_THAT(table, HasSubstr("complete 1 cpu 209 µs"));
  EXPECT_THAT(table, HasSubstr("n=3 stopped"));

  ok("gpubatch resume sweep --wait");
  EXPECT_EQ(ok("wc -l <sweep/point-0/starts; wc -l <sweep/point-1/starts"), "1\n3\n");
}

TEST_F(FormatOne, ARunThatWasQueuedIsResumed) {
  ok("mkdir queue && cp queued/job.sh queue/13");
  EXPECT_EQ(status("queued")["state"], "queued");
  ok("gpubatch cancel queued && gpubatch resume queued && while run-next; do :; done");
  EXPECT_EQ(status("queued")["state"], "complete");
  EXPECT_EQ(status("queued")["restarts"], 1);
}

}  // namespace
}  // namespace gpubatch::test
