// For LD_PRELOAD: Open MPI's progress thread misses its wake-up, as it can on a busy host.

#include <unistd.h>

extern "C" int event_base_loop(void* /*base*/, int /*flags*/) {
  while (gettid() != getpid()) pause();
  return 0;
}
