#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/shape.hpp"
#include "core/thread_pool.hpp"
#include "engine/model/kernel.hpp"
#include "io/labels.hpp"
#include "io/match_list.hpp"
#include "io/output/fields.hpp"
#include "io/source.hpp"

namespace gpubatch::engine {

class Intermediate;

struct OutputSpec {
  DType dtype;
  Shape shape;
  std::string option = "output";  ///< the option that names its file
  io::Labels labels{};
  io::Fields fields{};
  Intermediate* intermediate = nullptr;  ///< If set, it takes the elements, and no file does.
};

/// Each task gives a partial, and partials merge into one.
struct Reduction {
  size_t bytes;
  /// Folds the partial of some tasks into that of the tasks just before them.
  std::function<void(std::byte* left, const std::byte* right, ThreadPool& threads)> merge;
  bool merges_on_gpu = false;  ///< by Kernel::merge, where there is room
};

/// Of the matches that tasks emit, each query keeps its k nearest.
struct Nearest {
  size_t queries;
  size_t k;
  /// Tasks take one tile of queries after another.
  std::function<Range(size_t task)> queries_of;
};

/// What a pass takes, for sizing rounds and memory. None of it changes a result.
struct Cost {
  double operations = 0;
  /// Of one operation, roughly in multiplications, if that is known.
  std::optional<double> weight = 1;
  size_t lane_threads = 1;     ///< how many CPU threads one task keeps busy
  size_t lane_host_bytes = 0;  ///< host memory that a kernel allocates beside its scratch
  size_t finish_bytes = 0;     ///< host memory that rank 0 allocates after the pass
};

/// A grid of tasks, a kernel, and where its results go. The tasks may depend on shapes and
/// options, but not on the rank count, nor on the back end if any bit depends on them.
struct Pass {
  size_t tasks;
  std::function<Task(size_t number)> task;
  /// What each slice of a step is from. Every rank gives the same sources in the same order.
  std::vector<const io::Source*> sources{};
  std::function<std::unique_ptr<Kernel>(const KernelSetup&)> kernel;

  // The sinks; any of them may go together, but for the last two.
  std::optional<Reduction> reduction{};
  std::vector<OutputSpec> arrays{};
  std::optional<io::MatchRules> matches{};
  std::optional<Nearest> nearest{};

  /// The most elements that a step reads of each source, where the first may not read the most.
  std::vector<size_t> largest_inputs{};
  /// The most elements that a task writes to each array, where task 0 may not write the most.
  std::vector<size_t> largest_outputs{};
  bool keeps_inputs = true;  ///< resident, for later passes
  Cost cost{};
  /// The message for an index that a kernel left in Work::fault.
  std::function<std::string(size_t index)> explain_fault{};
  /// What progress calls it, in place of its number.
  std::string title{};
  /// Tells kernels apart within one build.
  std::string kernel_name{};
  /// A hash of all that the kernel is given beside the options and the inputs.
  std::uint64_t parameters = 0;
};

/// Pass::task for work that goes through rows. Each step reads its rows of every source, and each
/// task writes its rows of every array. The widths are the elements in a row of each.
inline auto row_tasks(Split tasks, size_t step_rows, std::vector<size_t> source_widths,
                      std::vector<size_t> array_widths = {}) {
  return [tasks, step_rows, sources = std::move(source_widths),
          arrays = std::move(array_widths)](size_t number) {
    const auto slices_of = [](Range rows, const std::vector<size_t>& widths) {
      std::vector<Slice> slices;
      slices.reserve(widths.size());
      for (const size_t width : widths) slices.push_back(Slice::of_rows(rows, width));
      return slices;
    };
    return task_from(
        {tasks[number], step_rows},
        [&](Range rows) {
          return Step{slices_of(rows, sources), rows};
        },
        slices_of(tasks[number], arrays));
  };
}

/// The kernels of a workload that declares `cpu_kernel` and `gpu_kernel` beside its `Problem`,
/// which is all that they know of the job.
template <class Problem>
auto kernels_for(const Problem& problem) {
  return [problem](const KernelSetup& setup) {
    if constexpr (gpu::compiled_in) {
      if (setup.backend == Backend::gpu) return gpu_kernel(problem, setup);
    }
    return cpu_kernel(problem, setup);
  };
}

/// The merge of partials that are arrays of `Sum`.
template <class Sum>
void add_into(std::byte* left, const std::byte* right, size_t count = 1) {
  auto* sums = reinterpret_cast<Sum*>(left);
  for (size_t i = 0; i < count; ++i) sums[i] = sums[i] + reinterpret_cast<const Sum*>(right)[i];
}

/// Partials that are `count` values of `Sum`, and add up.
template <class Sum>
Reduction sums_of(size_t count) {
  return {count * sizeof(Sum),
          [count](std::byte* left, const std::byte* right, ThreadPool& threads) {
            const Split blocks{{0, count}, 256 * kib};
            if (blocks.parts() <= 1) return add_into<Sum>(left, right, count);
            threads.for_each(blocks.parts(), [&](size_t i, size_t) {
              const size_t offset = blocks[i].first * sizeof(Sum);
              add_into<Sum>(left + offset, right + offset, blocks[i].count);
            });
          }};
}

}  // namespace gpubatch::engine
