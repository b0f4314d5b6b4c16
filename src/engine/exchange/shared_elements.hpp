#pragma once

#include <optional>

#include "engine/model/job.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// One rank's way to the elements of an output that rank 0 has made. It must not move once open.
struct SharedElements {
  std::optional<File> file;
  std::optional<io::ElementFile> own;
  io::ElementFile* elements = nullptr;  ///< own or rank 0's, if this rank has the file
  bool has_distant_users = false;       ///< Ranks on other hosts than rank 0's have it.

  /// Collective. `array` is null except on rank 0.
  void open(const mpi::Communicator& ranks, const Job& job, io::OutputArray* array);
};

}  // namespace gpubatch::engine
