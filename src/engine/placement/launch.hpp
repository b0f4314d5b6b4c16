#pragma once

// What a process can learn of how it was launched, without MPI.
namespace gpubatch::engine {

/// Open MPI binds each of one or two ranks to a single core, which would leave one reader's speed.
/// Unless somebody chose the binding, this frees the calling thread to use all of the launcher's
/// cores, and returns true.
bool undo_default_binding();

/// Looks through mpirun, which always gives its ranks a pipe.
bool stderr_is_terminal();

/// A process sees only the first of several MIG slices, so each rank is given its own. Call it
/// before CUDA starts.
void take_own_mig_slice();

}  // namespace gpubatch::engine
