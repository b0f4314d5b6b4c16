#include "core/environment.hpp"
#include "install/installed.hpp"

namespace gpubatch::test {
namespace {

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

TEST_F(Installed, FindsParquetWhereverThePrefixIs) {
  if (!has_parquet()) GTEST_SKIP() << "this build has no Parquet";
  const std::string libraries = ok(R"(
    PATH=$prefix/bin:$PATH
    gpubatch generate --shape 50x4 --dtype float32 -o x.parquet --quiet
    gpubatch cov x.parquet -o cov.parquet --record cov.json --quiet
    gpubatch report cov.json -o page.html
    ldd $prefix/lib/gpubatch/libgpubatch_parquet.so
    rm $prefix/lib/gpubatch/libgpubatch_parquet.so
    gpubatch stats x.parquet --record without.json || test $? = 2)");
  EXPECT_EQ(record("cov.json")["result"]["rows"], 50);
  EXPECT_THAT(folder.read("page.html"), Not(HasSubstr("needs Arrow")));
  EXPECT_THAT(libraries, AllOf(HasSubstr("libarrow"), Not(HasSubstr("not found")),
                               Not(HasSubstr(SOURCE_DIR "/"))));
  EXPECT_THAT(record("without.json")["error"].get<std::string>(),
              HasSubstr("install libparquet-dev"));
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
      prose=$(sed '/^```/,/^```/d' "$page")
      for link in $(grep -oP '\]\(\K[^)#:]+(?=[)#])' <<<"$prose" | grep -Ev '^[./]*(src|tests)/'); do
        [[ -e ${page%/*}/$link ]] && echo "found $link" || echo "broken $link"
      done
    done)sh");
  EXPECT_THAT(links, AllOf(HasSubstr("found ../slurm/job.sh.mustache"), Not(HasSubstr("broken"))));
}

TEST_F(Installed, CompletesCommandsOptionsAndChoices) {
  EXPECT_EQ(offers("mat"), "matmul\nmatvec\n");
  EXPECT_EQ(offers("su"), "submit\n");
  EXPECT_EQ(offers("cov x.npy --save"), "--save-mean\n--save-components\n");
  EXPECT_EQ(offers("cov --outp"), "--output\n--output-dtype\n");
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
      $on_two_ranks gpubatch devices --expect-ranks 2
      module unload gpubatch
      [[ $PATH != *$prefix* ]])sh");
  }
  if (systems > 0) return;
  ASSERT_FALSE(environment("CI")) << "tools/setup modules installs Environment Modules";
  GTEST_SKIP() << "neither Environment Modules nor Lmod is installed";
}

}  // namespace
}  // namespace gpubatch::test
