#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/folder.hpp"
#include "support/shell.hpp"

namespace gpubatch::test {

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
    folder.write("script", "on_two_ranks=\"$(cat '" BUILD_DIR "/launcher') -n 2\"\n" + script);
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

  [[nodiscard]] static bool has_parquet() {
    return std::filesystem::exists(BUILD_DIR "/lib/gpubatch/libgpubatch_parquet.so");
  }

  [[nodiscard]] nlohmann::json record(const std::string& name) const {
    return nlohmann::json::parse(folder.read(name));
  }

  Folder folder;
};

}  // namespace gpubatch::test
