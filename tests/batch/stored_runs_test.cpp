// Run folders that earlier releases wrote, in every state.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class StoredRuns : public JobTest {
 protected:
  struct Stored {
    std::string name;
    std::string state;
    /// Some words of its log, if it has one.
    std::string logged{};
  };

  void expect_usable(const std::string& fixtures, const std::vector<Stored>& runs) {
    preamble = fmt::format("PATH='{}':$PATH", source_path("tests/batch/stand-ins"));
    // The server's new ids come after those of the stored jobs.
    ok(fmt::format(R"sh(cp -r '{}'/*/ . && mkdir queue && printf '\n%.0s' {{1..30}} >submitted &&
      find . -name '*.json*' -exec sed -i "s|@HOME@|$(pwd -P)|g" {{}} +)sh",
                   source_path("tests/batch/" + fixtures)));
    for (const Stored& stored : runs) {
      SCOPED_TRACE(stored.name);
      const bool is_active = stored.state == "queued" || stored.state == "running";
      const std::string id = read_json(stored.name + (stored.name == "steps" ? "/a" : "") +
                                       "/run.json")["points"][0]["job_id"];
      if (is_active) ok("touch queue/" + id.substr(0, 2));
      if (stored.state == "running") ok("touch running-" + id.substr(0, 2));
      EXPECT_EQ(status(stored.name)["state"], stored.state);
      EXPECT_THAT(ok("gpubatch report " + stored.name), HasSubstr(' ' + stored.state + ' '));
      if (!stored.logged.empty()) {
        EXPECT_THAT(ok("gpubatch logs " + stored.name), HasSubstr(stored.logged));
      }
      if (is_active) ok("gpubatch cancel " + stored.name + " && rm -f running-*");
      ok(fmt::format("gpubatch resume {} && while run-next; do :; done", stored.name));
      ok("gpubatch status --wait " + stored.name);
    }
  }
};

TEST_F(StoredRuns, OfTheFirstRelease) {
  expect_usable("stored-0.1.0", {{"pi", "complete", "start: "},
                                 {"sweep", "stopped", "start: "},
                                 {"failed", "failed", "said hello"},
                                 {"lost", "lost", "start: "},
                                 {"cancelled", "cancelled"},
                                 {"running", "running", "start: "},
                                 {"queued", "queued"}});
  EXPECT_THAT(ok("gpubatch report pi | tr -s ' '"), HasSubstr("complete 1 cpu 209 µs"));
  EXPECT_EQ(ok("wc -l <sweep/point-0/starts; wc -l <sweep/point-1/starts"), "1\n3\n");
  EXPECT_EQ(status("queued")["restarts"], 1);
}

TEST_F(StoredRuns, OfTheSecondRelease) {
  expect_usable("stored-0.2.0", {{"complete", "complete", "start: "},
                                 {"stopped", "stopped", "said hello"},
                                 {"failed", "failed", "said hello"},
                                 {"killed", "failed", "job killed: walltime"},
                                 {"lost", "lost", "start: "},
                                 {"cancelled", "cancelled"},
                                 {"queued", "queued"},
                                 {"running", "running", "start: "},
                                 {"local", "failed", "said hello"},
                                 {"pack", "failed", "said hello"},
                                 {"steps", "failed", "said hello"}});
  EXPECT_EQ(ok("cat pack/point-0/starts"), "\n") << "it was complete";
}

}  // namespace
}  // namespace gpubatch::test
