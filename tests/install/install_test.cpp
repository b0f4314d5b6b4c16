#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/environment.hpp"
#include "support/folder.hpp"
#include "support/shell.hpp"

namespace gpubatch::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

/// Installs under DESTDIR, and then moves the prefix.
class Installed : public ::testing::Test {
 protected:
  void SetUp() override {
    // Naming the component spares the manifest of a real installation.
    const Outcome outcome =
        shell("DESTDIR=$PWD/stage '" CMAKE_COMMAND "' --install '" BUILD_DIR
              "' --component Unspecified --prefix /first && mv stage/first moved",
              folder.path());
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  /// Runs bash with none of the build's variables, and returns its output.
  std::string ok(const std::string& script) const {  // NOLINT(modernize-use-nodiscard)
    folder.write("script", script);
    const Outcome outcome = shell(
        "env -i HOME=$PWD TMPDIR=$TMPDIR PATH=/usr/bin:/bin prefix=$(pwd -P)/moved "
        "$(env | grep ^OMPI_ALLOW) bash -e script",
        folder.path());
    EXPECT_EQ(outcome.status, 0) << script << '\n' << outcome.out << outcome.err;
    return outcome.out;
  }

  /// What Tab offers at the end of "gpubatch WORDS", one to a line.
  [[nodiscard]] std::string offers(const std::string& words) const {
    return ok(fmt::format(R"(
      PATH=$prefix/bin:$PATH
      source $prefix/share/bash-completion/completions/gpubatch
      COMP_WORDS=(gpubatch {})
      COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
      _gpubatch gpubatch "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
      printf '%s\n' "${{COMPREPLY[@]}}")",
                          words));
  }

  [[nodiscard]] nlohmann::json record(const std::string& name) const {
    return nlohmann::json::parse(folder.read(name));
  }

  Folder folder;
};

TEST_F(Installed, RunsAndSubmitsWithItsOwnMpi) {
  folder.write("other-mpi/mpirun", "#!/bin/sh\nexit 9\n");
  ok(R"(
    chmod +x other-mpi/mpirun
    PATH=$PWD/other-mpi:$prefix/bin:$PATH
    gpubatch cov $prefix/share/gpubatch/inputs/fashion-mnist-500.npy -o cov.npy --record direct.json
    gpubatch submit $prefix/share/gpubatch/jobs/cov.yaml --site local --run-dir run --wait \
      --set resources.ranks_per_node=2
    cmp cov.npy run/cov.npy)");
  EXPECT_EQ(record("direct.json")["result"]["columns"], 784);
  EXPECT_EQ(record("run/record.json")["ranks"].size(), 2);
}

TEST_F(Installed, ChecksItselfWithTheInstalledSuite) {
  // One job of the suite stands for all, which the tests of `check` run.
  ok(R"(
    find $prefix/share/gpubatch/jobs/regression -name '*.yaml' ! -name stats-images.yaml -delete
    $prefix/bin/gpubatch check --site local --run-dir run)");
  const auto cases = record("run/check.json")["cases"];
  ASSERT_FALSE(cases.empty());
  EXPECT_EQ(cases[0]["verdict"], "pass");
}

TEST_F(Installed, NeedsNothingFromTheCheckout) {
  // ldd shows where each library is found, readelf where else it is sought, and find the links.
  const std::string paths = ok(R"(
    ldd $prefix/bin/*
    if command -v readelf; then readelf --dynamic $prefix/bin/*; fi
    find $prefix -type l -printf '%l\n')");
  EXPECT_THAT(paths,
              AllOf(HasSubstr("libmpi"), Not(HasSubstr("not found")), Not(HasSubstr("stubs")),
                    Not(HasSubstr(SOURCE_DIR "/")), Not(HasSubstr(BUILD_DIR "/"))));
}

TEST_F(Installed, TheManualLacksOnlyTheSourceCode) {
  const std::string links = ok(R"sh(
    for page in $prefix/share/doc/gpubatch/{README.md,docs/*.md}; do
      for link in $(grep -oP '\]\(\K[^)#:]+(?=[)#])' "$page" | grep -Ev '^[./]*(src|tests)/'); do
        [[ -e ${page%/*}/$link ]] && echo "found $link" || echo "broken $link"
      done
    done)sh");
  EXPECT_THAT(links, AllOf(HasSubstr("found ../slurm/job.sh.mustache"), Not(HasSubstr("broken"))));
}

TEST_F(Installed, CompletesCommandsOptionsAndChoices) {
  EXPECT_EQ(offers("mat"), "matvec\nmatmul\n");
  EXPECT_EQ(offers("su"), "submit\n");
  EXPECT_EQ(offers("cov x.npy --save"), "--save-mean\n--save-components\n");
  EXPECT_EQ(offers("cov --outp"), "--output\n");
  EXPECT_EQ(offers("cov --device ''"), "auto\ngpu\ncpu\n");
  EXPECT_EQ(offers("cov --device = g"), "gpu\n");
  EXPECT_EQ(offers("submit --w"), "--wait\n");
  EXPECT_EQ(offers("submit --site sl"), "slurm\n");
  EXPECT_EQ(offers("cov --output ''"), "\n");
}

TEST_F(Installed, TheModuleFindsItsPrefix) {
  size_t systems = 0;
  for (const std::string start :
       {"/usr/share/modules/init/bash", "/usr/share/lmod/lmod/init/bash"}) {
    if (!std::filesystem::exists(start)) continue;
    ++systems;
    ok("source " + start + R"sh(
      module use $prefix/share/modulefiles
      module load gpubatch
      test "$(type -P gpubatch)" = $prefix/bin/gpubatch
      test "$XDG_DATA_DIRS" = $prefix/share:/usr/local/share:/usr/share
      mpirun --oversubscribe -n 2 gpubatch devices --expect-ranks 2
      module unload gpubatch
      [[ $PATH != *$prefix* ]])sh");
  }
  if (systems > 0) return;
  ASSERT_FALSE(environment("CI")) << "tools/setup modules installs Environment Modules";
  GTEST_SKIP() << "neither Environment Modules nor Lmod is installed";
}

}  // namespace
}  // namespace gpubatch::test
