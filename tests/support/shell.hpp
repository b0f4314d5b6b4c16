#pragma once

#include <filesystem>
#include <string>

namespace gpubatch::test {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// Runs a bash command in `folder`. One that hangs is ended, with status 124.
Outcome shell(const std::string& command, const std::filesystem::path& folder = ".");

bool launcher_is_open_mpi();

/// "mpirun -n RANKS ", set up to work on a small host, and as root in a container.
std::string mpirun(std::size_t ranks);

/// How many times `part` stands in `text`.
std::size_t occurrences(const std::string& text, const std::string& part);

}  // namespace gpubatch::test
