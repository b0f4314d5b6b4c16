#include "mpi/session.hpp"

#include <cstdlib>

#include "core/environment.hpp"
#include "core/launcher.hpp"
#include "mpi/call.hpp"

namespace gpubatch::mpi {

void tune_environment() {
  // Without a launcher, do not start a daemon for processes that we never spawn.
  set_environment_default("OMPI_MCA_ess_singleton_isolated", "1");

  // Such processes would race to make and remove one folder, which they have no use for.
  if (!launched_by_mpi()) set_environment_default("OMPI_MCA_orte_create_session_dirs", "0");
  // We send only host memory, and Cray MPICH aborts if this is on without its GPU library.
  set_environment("MPICH_GPU_SUPPORT_ENABLED", "0");

  // Probing for network fabrics is most of MPI_Init's time, and one host uses none. Either choice
  // may clash with the other as a site has made it.
  const auto ranks = environment("OMPI_COMM_WORLD_SIZE");
  const bool on_one_host =
      ranks ? ranks == environment("OMPI_COMM_WORLD_LOCAL_SIZE") : !launched_by_mpi();
  if (on_one_host && !first_in_environment({"OMPI_MCA_pml", "OMPI_MCA_btl"})) {
    set_environment("OMPI_MCA_pml", "ob1");
    set_environment("OMPI_MCA_btl", "self,vader");  // version 5 takes vader for its sm
  }
}

Session::Session() {
  int provided = 0;
  GPUBATCH_MPI(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  if (provided < MPI_THREAD_SERIALIZED) throw Error("this MPI lacks MPI_THREAD_SERIALIZED");
  GPUBATCH_MPI(MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

// Everything is written by now, so a failure here has nothing left to spoil.
Session::~Session() {
  // On a busy host, Open MPI 4 can lose the call that wakes its progress thread, and then waits an
  // hour to join it. A lone process has nobody to take leave of, so it need not run that risk.
  int ranks = 0;
  if (launched_by_mpi() || MPI_Comm_size(MPI_COMM_WORLD, &ranks) != MPI_SUCCESS || ranks > 1)
    MPI_Finalize();
}

void abort_job(ExitStatus status) {
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
  std::_Exit(static_cast<int>(status));
}

std::string library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  GPUBATCH_MPI(MPI_Get_library_version, text.data(), &length);
  const std::string full = text.data();
  return full.substr(0, full.find_first_of(",\n"));
}

}  // namespace gpubatch::mpi
