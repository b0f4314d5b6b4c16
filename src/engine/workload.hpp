#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/json.hpp"
#include "core/options.hpp"
#include "core/thread_pool.hpp"
#include "engine/comparison.hpp"
#include "engine/kernel.hpp"
#include "engine/outputs.hpp"
#include "engine/seat.hpp"
#include "io/input_array.hpp"
#include "io/match_list.hpp"

namespace gpubatch::engine {

using Inputs = std::deque<io::InputArray>;

/// What a workload is made from. Every rank has the same.
struct Context {
  const Options& options;
  const Inputs& inputs;
  Backend backend;
  size_t ranks;
  std::optional<size_t> chunk_bytes;

  /// `count` items cut into tasks of --chunk-size, or else of 32 MiB.
  [[nodiscard]] Split tasks_of(size_t count, size_t item_bytes) const;
  /// A task's items cut into steps: one on a GPU, and on the CPU as many as stay in cache.
  [[nodiscard]] Split steps_of(Range task, size_t item_bytes, size_t fewest_items = 1) const;
  /// A task that reads the same elements of every input.
  [[nodiscard]] Task elementwise(Range elements, size_t item_bytes, Slice output = {}) const;
};

/// Refuses two inputs whose shapes do not go together, naming both and the rule they break.
void require_fit(bool fit, const io::InputArray& a, const io::InputArray& b,
                 const std::string& rule);

/// What a task gives.
enum class Yield { partial, slice, matches };

struct Plan {
  size_t tasks = 0;
  double operations = 0;
  Yield yield = Yield::partial;
  /// The first is `-o`: where slices go, and what --verify and --expect look at.
  std::vector<OutputSpec> outputs{};
  size_t partial_bytes = 0;
  bool merges_on_gpu = false;
  size_t finish_bytes = 0;   ///< host memory that finish() allocates
  double tolerance = 1e-12;  ///< the default --rtol
  bool uses_block_size = true;
  double operation_cost = 1;   ///< roughly, in multiplications; sizes the first round
  size_t lane_host_bytes = 0;  ///< host memory that a kernel allocates beside its scratch
  size_t lane_threads = 1;     ///< how many CPU threads one task keeps busy
  /// The input that each slice of a step is from, where that is not the first, second and third.
  std::vector<size_t> sources{};
  io::MatchLimit match_limit{};
  bool inspects = false;  ///< Workload::inspect runs on every rank, after the tasks
};

/// For a workload that studies the machine itself.
struct Inspection {
  const Seat& seat;
  size_t free_bytes;  ///< this rank's share, on its GPU if it has one
  /// Sends to the next rank, and returns the seconds that receiving from the one before took. If
  /// one rank calls it, all must.
  std::function<double(std::span<const std::byte>, std::span<std::byte>)> pass_along;
};

/// All that the tasks gave, on rank 0.
struct Results {
  const std::byte* partial;
  const io::MatchList* matches;
  Outputs& outputs;
  const std::vector<Seat>& seats;
  const Json& inspections;  ///< by rank
  ThreadPool& threads;

  /// Writes a whole output, if anybody wants it.
  template <class Stored>
  void write(std::span<const Stored> values, const std::string& option = "output") const {
    if (const auto* output = outputs.find(option)) output->write(0, values);
  }

  template <class Partial>
  [[nodiscard]] const Partial* partial_as() const {
    return reinterpret_cast<const Partial*>(partial);
  }
};

/// The mathematics of a job. It makes no MPI call and opens no file. Its constructor checks
/// options and shapes, and throws InputError.
class Workload {
 public:
  virtual ~Workload() = default;

  /// The tasks may depend on shapes and options, but not on the back end or the rank count.
  [[nodiscard]] virtual Plan plan() const = 0;
  /// By default, one step that reads nothing.
  [[nodiscard]] virtual Task task(size_t number) const;
  [[nodiscard]] virtual std::unique_ptr<Kernel> kernel(const KernelSetup& setup) const = 0;

  /// Folds the partial of some tasks into that of the tasks just before them.
  virtual void merge(std::byte* left, const std::byte* right, ThreadPool& threads) const;
  /// The message for an index that a kernel left in Work::fault.
  [[nodiscard]] virtual std::string explain_fault(size_t index) const;

  [[nodiscard]] virtual Json inspect(const Inspection& inspection) const;

  /// Writes the outputs that are not made of slices, and returns the record's `result`: by
  /// default, the shape of the main output.
  [[nodiscard]] virtual Json finish(const Results& results) const;
  /// What is amiss in a result that is worth keeping all the same. It becomes status 3.
  [[nodiscard]] virtual std::optional<std::string> complaint(const Json& result) const;
  /// Works the answer out again in the plainest way, and hands it to `comparison`.
  virtual void reference(const Results& results, Comparison& comparison) const = 0;
};

/// A workload whose kernels are the `cpu_kernel` and `gpu_kernel` declared beside its `Problem`,
/// which is all that they know of the job.
template <class Problem>
class WorkloadOf : public Workload {
 public:
  [[nodiscard]] std::unique_ptr<Kernel> kernel(const KernelSetup& setup) const final {
    if constexpr (gpu::compiled_in) {
      if (setup.backend == Backend::gpu) return gpu_kernel(problem_, setup);
    }
    return cpu_kernel(problem_, setup);
  }

 protected:
  explicit WorkloadOf(Problem problem = {}) : problem_(std::move(problem)) {}

  Problem problem_;
};

/// The merge of partials that are arrays of `Sum`.
template <class Sum>
void add_into(std::byte* left, const std::byte* right, size_t count = 1) {
  auto* sums = reinterpret_cast<Sum*>(left);
  for (size_t i = 0; i < count; ++i) sums[i] = sums[i] + reinterpret_cast<const Sum*>(right)[i];
}

/// A workload as the command line sees it.
struct Definition {
  std::string name;
  std::string purpose;
  /// One name for each input array. "IN..." joins all operands into one; "--name" is an optional
  /// input given by that option.
  std::vector<std::string> inputs{};
  std::vector<Option> options{};
  bool reads_hex = false;  ///< takes a text file as one hex number a line
  bool uses_blas = false;  ///< so cuBLAS is loaded while the GPU starts
  std::unique_ptr<Workload> (*create)(const Context&) = nullptr;
};

/// `-o`, for a main output that is called `what` in --help.
Option output_option(const std::string& what);

int run_definition(const Definition& definition, int argc, char** argv);

/// The whole of a workload's main().
template <class Concrete>
int run_program(Definition definition, int argc, char** argv) {
  definition.create = [](const Context& context) -> std::unique_ptr<Workload> {
    return std::make_unique<Concrete>(context);
  };
  return run_definition(definition, argc, argv);
}

}  // namespace gpubatch::engine
