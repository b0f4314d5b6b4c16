// Launches a program's generated kernels, and the fixed ones that go between them.

#include <cub/device/device_radix_sort.cuh>

#include <bit>
#include <mutex>

#include "formula/device/launch.hpp"
#include "formula/gpu/select.cuh"
#include "formula/gpu/source.hpp"
#include "gpu/check.hpp"
#include "gpu/compiled.hpp"

namespace gpubatch::formula {
namespace {

static_assert(std::size(StageLaunch{}.operands) == Program::most_operands);

__device__ size_t own_thread() { return size_t{blockIdx.x} * threads_per_block + threadIdx.x; }

unsigned blocks_of(size_t threads) {
  return narrow<unsigned>(ceil_div(threads, threads_per_block));
}

template <class State>
__global__ void merge_states(State* left, const State* right, size_t count) {
  if (own_thread() < count) left[own_thread()].merge(right[own_thread()]);
}

__global__ void merge_sets(Word* left, const Word* right, size_t slots) {
  const size_t i = own_thread();
  if (i >= slots + 2 || right[i] == 0) return;
  if (i < slots) return insert_key_atomically(left, slots, right[i]);
  atomicMax(left + i, right[i]);
}

/// Where the states of a fold's cells end up: in the partial, or else as results in a temporary.
template <class State>
struct FoldOutput {
  State* partial;
  Word* results;
  Word* fault;
  Word first_row, kept, check;

  __device__ void operator()(const State& state, size_t cell) const {
    if (partial != nullptr) return partial[cell].merge(state);
    results[cell] = state.result();
    if (state.fails()) atomicMin(fault, fault_code(first_row + cell / kept, check));
  }
};

template <class State>
__global__ void combine_few_parts(const State* states, size_t parts, size_t cells,
                                  FoldOutput<State> deliver) {
  if (own_thread() >= cells) return;
  State state{};
  for (size_t part = 0; part < parts; ++part) state.merge(states[part * cells + own_thread()]);
  deliver(state, own_thread());
}

/// A block for each cell.
template <class State>
__global__ void combine_many_parts(const State* states, size_t parts, size_t cells,
                                   FoldOutput<State> deliver) {
  static_assert(threads_per_block <= detail::reducing_threads);
  State state{};
  const auto state_at = [&](size_t part) -> auto& { return states[part * cells + blockIdx.x]; };
  if (detail::reduce_block<true>(state, threads_per_block, parts, state_at, Merge{}))
    deliver(state, blockIdx.x);
}

/// What windows have carried over is sorted by group too, and is folded in the same way.
struct Carried {
  const unsigned* sorted_groups;
  size_t spacing;  ///< of its positions, among those of the first level
  unsigned positions, folded, kept, groups;
};

template <class State>
__global__ void fold_carried(const State* carried, State* next_level, State* partial,
                             Carried level) {
  const size_t thread = own_thread();
  if (thread >= ceil_div(level.positions, group_window) * level.kept) return;
  const size_t cell = thread % level.kept;
  fold_window<State>(
      static_cast<unsigned>(thread / level.kept), level.positions, level.groups,
      [&](unsigned position) {
        return level.sorted_groups[position * level.spacing / level.folded];
      },
      [&](State& state, unsigned position) {
        state.merge(carried[size_t{position} * level.kept + cell]);
      },
      [&](const State& state, unsigned group) {
        partial[size_t{group} * level.kept + cell].merge(state);
      },
      [&](const State& state) { next_level[thread] = state; });
}

__global__ void number_rows(const Word* row_groups, unsigned* groups, unsigned* rows,
                            size_t count) {
  if (own_thread() >= count) return;
  groups[own_thread()] = static_cast<unsigned>(row_groups[own_thread()]);
  rows[own_thread()] = static_cast<unsigned>(own_thread());
}

/// A program's kernels, compiled by the first lane that needs them.
class SharedCode {
 public:
  explicit SharedCode(const Program& program) : program_(program) {}

  const gpu::Compiled& get() {
    const std::lock_guard lock(mutex_);
    return compiled_ ? *compiled_ : compiled_.emplace(source_of(program_));
  }

 private:
  const Program& program_;
  std::mutex mutex_;
  std::optional<gpu::Compiled> compiled_;
};

class GpuKernel final : public engine::Kernel {
 public:
  GpuKernel(const Program& program, std::shared_ptr<SharedCode> code, Arena& scratch)
      : program_(program), code_(std::move(code)) {
    size_t state_bytes = 0;
    bool sorts = false;
    for (const Stage& stage : program.stages) {
      state_bytes = std::max(state_bytes, scratch_offsets(stage, program).back());
      sorts |= stage.row_groups && stage.kind != Stage::Kind::tally;
    }
    states_ = scratch.take<char>(state_bytes);
    for (const size_t row_words : program.temporaries)
      temporaries_.push_back(scratch.take<Word>(row_words * program.step_rows));
    for (const Table& table : program.tables) tables_.push_back(scratch.take<Word>(table->size()));
    for (unsigned*& buffer : sort_buffers_)
      buffer = scratch.take<unsigned>(sorts ? program.step_rows : 0);
    // CUB can tell what it needs only where there is a GPU. It checks that this is enough.
    sort_bytes_ = sorts ? 2 * program.step_rows + 2 * mib : 0;
    sort_scratch_ = scratch.take<std::byte>(sort_bytes_);
  }

  void warm_up(const engine::Work& /*work*/) override { code_->get(); }

  void run(const engine::Work& work) override {
    const gpu::Stream& stream = *work.launcher.stream;
    for (size_t i = 0; i < tables_.size() && !has_tables_; ++i) {
      const std::vector<Word>& table = *program_.tables[i];
      if (!table.empty())
        stream.copy(const_cast<Word*>(tables_[i]), table.data(), table.size() * sizeof(Word));
    }
    has_tables_ = true;
    StageLaunch launch{.first_row = static_cast<int64_t>(work.items.first),
                       .rows = narrow<unsigned>(work.items.count),
                       .fault = reinterpret_cast<Word*>(work.fault),
                       .partial = reinterpret_cast<char*>(work.partial),
                       .states = states_};
    std::ranges::copy(program_.addresses(work, tables_, temporaries_), launch.operands);
    std::optional<size_t> sorted_by;
    for (size_t number = 0; number < program_.stages.size(); ++number) {
      const Stage& stage = program_.stages[number];
      if (stage.row_groups && stage.kind != Stage::Kind::tally &&
          std::exchange(sorted_by, stage.row_groups) != stage.row_groups) {
        sort_rows(stage, launch, stream);
      }
      run_stage(number, launch, work);
    }
  }

  void merge(const gpu::Launcher& launcher, std::byte* left, const std::byte* right) override {
    for (const Segment& segment : program_.segments) {
      if (!segment.accumulator) {
        merge_sets<<<blocks_of(segment.count + 2), threads_per_block, 0, launcher.stream->get()>>>(
            reinterpret_cast<Word*>(left + segment.offset),
            reinterpret_cast<const Word*>(right + segment.offset), segment.count);
        continue;
      }
      visit_state(*segment.accumulator, [&]<class State>(State) {
        merge_states<<<blocks_of(segment.count), threads_per_block, 0, launcher.stream->get()>>>(
            reinterpret_cast<State*>(left + segment.offset),
            reinterpret_cast<const State*>(right + segment.offset), segment.count);
      });
    }
  }

 private:
  /// Stably, so that each group keeps its rows in their order.
  void sort_rows(const Stage& stage, StageLaunch& launch, const gpu::Stream& stream) const {
    cub::DoubleBuffer<unsigned> groups(sort_buffers_[0], sort_buffers_[1]);
    cub::DoubleBuffer<unsigned> rows(sort_buffers_[2], sort_buffers_[3]);
    number_rows<<<blocks_of(launch.rows), threads_per_block, 0, stream.get()>>>(
        reinterpret_cast<const Word*>(launch.operands[*stage.row_groups]), groups.Current(),
        rows.Current(), launch.rows);
    size_t bytes = sort_bytes_;
    gpu::check(cub::DeviceRadixSort::SortPairs(sort_scratch_, bytes, groups, rows, launch.rows, 0,
                                               static_cast<int>(std::bit_width(stage.groups)),
                                               stream.get()),
               "sort rows by group");
    launch.sorted_groups = groups.Current();
    launch.sorted_rows = rows.Current();
  }

  void run_stage(size_t number, StageLaunch& launch, const engine::Work& work) const {
    const Stage& stage = program_.stages[number];
    const gpu::Stream& stream = *work.launcher.stream;
    const auto start = [&](size_t threads, size_t most_blocks = SIZE_MAX) {
      launch.threads = narrow<unsigned>(threads);
      if (threads == 0) return;
      code_->get().launch("stage_" + std::to_string(number),
                          std::min<size_t>(blocks_of(threads), most_blocks), threads_per_block,
                          stream, &launch);
    };
    if (stage.kind == Stage::Kind::select) return select(stage, launch, stream);
    if (stage.kind != Stage::Kind::fold) {
      const bool drops_rows = stage.kind == Stage::Kind::write && stage.row_groups;
      constexpr size_t blocks_to_fill_a_gpu = 1024;
      return start(
          drops_rows ? work.outputs[program_.operands[stage.results[0].place].number].size()
                     : launch.rows * stage.width(),
          stage.kind == Stage::Kind::write ? 8 * blocks_to_fill_a_gpu : blocks_to_fill_a_gpu);
    }
    const Strands strands(stage, program_);
    const size_t cells = stage.kept() * (stage.is_total() ? 1 : launch.rows);
    start(stage.row_groups ? ceil_div(launch.rows * stage.folded(), group_window) * cells
                           : cells * strands.strands);
    const std::vector<size_t> scratch = scratch_offsets(stage, program_);
    for (size_t i = 0; i < stage.results.size(); ++i) {
      const Stage::Result& result = stage.results[i];
      visit_state(result.accumulator, [&]<class State>(State) {
        auto* states = reinterpret_cast<State*>(states_ + scratch[i]);
        auto* partial =
            stage.is_total() ? reinterpret_cast<State*>(launch.partial + result.place) : nullptr;
        if (stage.row_groups) return fold_levels(stage, launch, states, partial, stream);
        if (strands.parts == 1) return;
        const FoldOutput<State> deliver{
            partial,
            partial != nullptr ? nullptr : reinterpret_cast<Word*>(launch.operands[result.place]),
            launch.fault,
            wrapping(launch.first_row),
            stage.kept(),
            result.check};
        const bool are_few = strands.parts <= threads_per_warp;
        (are_few
             ? combine_few_parts<State>
             : combine_many_parts<State>)<<<are_few ? blocks_of(cells) : narrow<unsigned>(cells),
                                            threads_per_block, 0, stream.get()>>>(
            states, strands.parts, cells, deliver);
      });
    }
  }

  template <class State>
  static void fold_levels(const Stage& stage, const StageLaunch& launch, State* carried,
                          State* partial, const gpu::Stream& stream) {
    size_t spacing = group_window;
    for (size_t positions = ceil_div(launch.rows * stage.folded(), group_window); positions > 1;
         spacing *= group_window) {
      State* next_level = carried + positions * stage.kept();
      const Carried level{launch.sorted_groups,           spacing,
                          narrow<unsigned>(positions),    narrow<unsigned>(stage.folded()),
                          narrow<unsigned>(stage.kept()), narrow<unsigned>(stage.groups)};
      positions = ceil_div(positions, group_window);
      fold_carried<<<blocks_of(positions * stage.kept()), threads_per_block, 0, stream.get()>>>(
          carried, next_level, partial, level);
      carried = next_level;
    }
  }

  static void select(const Stage& stage, const StageLaunch& launch, const gpu::Stream& stream) {
    select_on_gpu(EvenCells{reinterpret_cast<Word*>(launch.operands[stage.source]), stage.folded(),
                            reinterpret_cast<Word*>(launch.operands[stage.results[0].place])},
                  launch.rows * stage.kept(), stage.folded(), std::span(&stage.quantile, 1),
                  stream);
  }

  const Program& program_;
  std::shared_ptr<SharedCode> code_;
  std::vector<const Word*> tables_;
  std::vector<Word*> temporaries_;
  bool has_tables_ = false;
  char* states_;
  std::array<unsigned*, 4> sort_buffers_{};
  std::byte* sort_scratch_;
  size_t sort_bytes_;
};

}  // namespace

std::function<std::unique_ptr<engine::Kernel>(const engine::KernelSetup&)> gpu_kernels(
    const Program& program) {
  return
      [&program, code = std::make_shared<SharedCode>(program)](const engine::KernelSetup& setup) {
        return std::make_unique<GpuKernel>(program, code, setup.scratch);
      };
}

}  // namespace gpubatch::formula
