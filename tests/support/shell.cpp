#include "support/shell.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>

#include "support/folder.hpp"

namespace gpubatch::test {

Outcome shell(const std::string& command, const std::filesystem::path& folder) {
  const Folder files;
  files.write("command", command);
  // A TMPDIR each, because mpiruns that start together race for one session folder.
  const std::string line = fmt::format(
      "cd '{0}' && TMPDIR='{1}' OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
      "OMPI_MCA_odls_base_sigkill_timeout=0 "
      "timeout -k 5 300 bash '{1}/command' </dev/null >'{1}/out' 2>'{1}/err'",
      folder.string(), files.path().string());
  // NOLINTNEXTLINE(bugprone-command-processor): a shell is the point
  const int result = std::system(line.c_str());
  return {WIFEXITED(result) ? WEXITSTATUS(result) : -1, files.read("out"), files.read("err")};
}

bool launcher_is_open_mpi() {
  static const bool is = shell("mpirun --version").out.find("open-mpi") != std::string::npos;
  return is;
}

std::string mpirun(std::size_t ranks) {
  return fmt::format("mpirun {}-n {} ", launcher_is_open_mpi() ? "--oversubscribe " : "", ranks);
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace gpubatch::test
