#pragma once

namespace gpubatch {

// SIGUSR1, which schedulers send before the walltime, is a request and not a death.

/// Keeps the signal pending. Libraries that MPI loads, such as an OpenCL driver, may take it over.
void hold_stop_signal();
/// Takes the signal back, once they have loaded.
void listen_for_stop_signal();
bool stop_was_signalled();

}  // namespace gpubatch
