// Counts the values above a limit, in any number of files, on any number of GPUs.
//   gpubatch build above.cu
//   mpirun -n 2 ./gpubatch-above 'parts/*.npy' --limit 0.5

#include <gpubatch/gpubatch.hpp>

// One body for the CPU and the GPU. Values reach many states, which are then combined.
struct CountAbove {
  using State = uint64_t;
  double limit;

  GPUBATCH_FN State identity() const { return 0; }
  GPUBATCH_FN void update(State& count, double x) const { count += x > limit; }
  GPUBATCH_FN void combine(State& count, const State& other) const { count += other; }
};

GPUBATCH_WORKLOAD(above, "Counts the values above a limit.", command) {
  const auto x = command.input<double>("x", "the values");
  const auto limit = command.option("limit", "the threshold", 0.0);
  command.result("count", "how many values are above it");
  command.reads_once();  // leave this out if several passes read x, and it stays on the GPU

  // Every rank runs this.
  return [=](gpubatch::Run& run) { run.result("count", run.reduce(CountAbove{run[limit]}, x)); };
}
