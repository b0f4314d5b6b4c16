#include "engine/model/computed_source.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "core/host_memory.hpp"
#include "engine/model/step_plan.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::engine {
namespace {

using PlannedPart = StepPlan::Part;

StepPlan plan_of_step(const Pass& pass, const Step& step, std::vector<size_t>* inputs = nullptr) {
  StepPlan plan;
  for (size_t i = 0; i < pass.sources.size(); ++i) {
    const size_t part = plan.add(*pass.sources[i], step.inputs.at(i));
    if (!pass.kernel) plan.send_to_output(part, i);
    if (inputs != nullptr) inputs->push_back(part);
  }
  return plan;
}

/// The buffers that the plans of all a pass's steps take. In each plan, the first part of a kind
/// and a source gets the first buffer of those, and so on.
class TileBuffers {
 public:
  struct Buffer {
    PlannedPart::Kind kind;
    const io::Source* source;
    size_t elements = 0;
  };

  explicit TileBuffers(const Pass& pass) {
    for (size_t number = 0; number < pass.tasks; ++number) {
      for (const Step& step : pass.task(number).steps) make_room(plan_of_step(pass, step));
    }
  }

  /// Of each part, its number in `reads` or `scratch`. It is past the end if there is none yet.
  [[nodiscard]] std::vector<size_t> assign(const StepPlan& plan) const {
    std::vector<size_t> numbers;
    std::map<std::pair<PlannedPart::Kind, const io::Source*>, size_t> next;
    for (const PlannedPart& part : plan.parts()) {
      const std::vector<Buffer>& list = part.kind == PlannedPart::Kind::read ? reads : scratch;
      size_t& number = next[{part.kind, part.source}];
      while (number < list.size() &&
             (list[number].kind != part.kind || list[number].source != part.source))
        ++number;
      numbers.push_back(part.output ? 0 : number++);
    }
    return numbers;
  }

  std::vector<Buffer> reads;  ///< The lane loads these.
  std::vector<Buffer> scratch;
  std::vector<std::pair<const ComputedSource*, ComputedSource::Demand>> demands;

 private:
  void make_room(const StepPlan& plan) {
    std::vector<size_t> numbers = assign(plan);
    for (size_t i = 0; i < numbers.size(); ++i) {
      const PlannedPart& part = plan.parts()[i];
      if (part.kind == PlannedPart::Kind::compute) note_demand(part);
      if (part.output) continue;
      std::vector<Buffer>& list = part.kind == PlannedPart::Kind::read ? reads : scratch;
      if (numbers[i] >= list.size()) {
        list.push_back({part.kind, part.source});
        numbers = assign(plan);
      }
      list[numbers[i]].elements = std::max(list[numbers[i]].elements, part.size());
    }
  }

  void note_demand(const PlannedPart& part) {
    const auto* source = dynamic_cast<const ComputedSource*>(part.source);
    const auto found = std::ranges::find(demands, source, [](const auto& it) { return it.first; });
    ComputedSource::Demand& demand =
        (found != demands.end() ? *found : demands.emplace_back(source, ComputedSource::Demand{}))
            .second;
    demand.box_lengths.insert(lengths_of(part.box));
    demand.scratch_bytes = std::max(demand.scratch_bytes, source->scratch_bytes(part.box));
  }
};

/// Copies the elements at `place` back to back. The innermost two axes go in one call.
void crop_tile(const gpu::Stream* stream, const std::byte* from, StepPlan::Strided place,
               size_t element_bytes, std::byte* to) {
  from += place.offset * element_bytes;
  size_t run = 1;
  while (!place.lengths.empty() && (place.lengths.back() == 1 || place.strides.back() == run)) {
    run *= place.lengths.back();
    place.lengths.pop_back();
    place.strides.pop_back();
  }
  if (place.lengths.empty()) place = {0, {1}, {run}};
  const size_t runs = place.lengths.back();
  const size_t pitch = place.strides.back() * element_bytes;
  const size_t run_bytes = run * element_bytes;
  const size_t planes = size_of_box(whole_box(place.lengths)) / runs;
  for (size_t plane = 0; plane < planes; ++plane, to += runs * run_bytes) {
    size_t offset = 0;
    for (size_t axis = place.lengths.size() - 1, rest = plane; axis-- > 0;
         rest /= place.lengths[axis])
      offset += rest % place.lengths[axis] * place.strides[axis] * element_bytes;
    if (stream != nullptr) {
      stream->copy_runs(to, from + offset, pitch, runs, run_bytes);
    } else {
      io::copy_runs(from + offset, pitch, to, run_bytes, runs, run_bytes);
    }
  }
}

/// Makes the computed slices of each step, and then runs the pass's own kernel on them.
class ComputingKernel final : public Kernel {
 public:
  ComputingKernel(const Pass& pass, std::shared_ptr<const TileBuffers> buffers,
                  const KernelSetup& setup)
      : pass_(pass),
        buffers_(std::move(buffers)),
        own_(pass.kernel ? pass.kernel(setup) : nullptr) {
    for (const TileBuffers::Buffer& buffer : buffers_->scratch)
      tiles_.push_back(
          {setup.scratch.take<std::byte>(buffer.elements * size_of(buffer.source->dtype()))});
    for (const auto& [source, demand] : buffers_->demands)
      kernels_[source] = source->kernel(setup, demand);
  }

  void run(const Work& work) override {
    const Work inner = prepare(work, true);
    if (own_) own_->run(inner);
  }
  void warm_up(const Work& work) override {
    if (own_) own_->warm_up(prepare(work, false));
  }
  void end_round() override {
    if (own_) own_->end_round();
  }
  void merge(const gpu::Launcher& launcher, std::byte* left, const std::byte* right) override {
    own_->merge(launcher, left, right);
  }

 private:
  /// A scratch buffer remembers what it holds, so a part that steps share is made once.
  struct HeldTile {
    std::byte* data;
    std::optional<std::pair<Box, Slice>> contents{};
  };

  /// The work as the pass's own kernel is to see it.
  Work prepare(const Work& work, bool computes) {
    if (std::exchange(task_number_, work.task) != work.task) task_ = pass_.task(work.task);
    const Step& step = task_.steps.at(work.items.first);
    std::vector<size_t> inputs;
    const StepPlan plan = plan_of_step(pass_, step, &inputs);
    const std::vector<size_t> numbers = buffers_->assign(plan);
    std::vector<std::byte*> data;
    for (const PlannedPart& part : plan.parts()) {
      const size_t number = numbers[data.size()];
      if (part.kind == PlannedPart::Kind::read) {
        data.push_back(const_cast<std::byte*>(work.inputs[number].data));
        continue;
      }
      data.push_back(part.output ? work.outputs[*part.output].data : tiles_[number].data);
      const std::pair contents(part.box, part.slice);
      if (computes && (part.output || std::exchange(tiles_[number].contents, contents) != contents))
        make(plan, data, work);
    }
    Work inner = work;
    inner.items = step.items;
    inner.inputs.clear();
    for (size_t i = 0; i < inputs.size(); ++i)
      inner.inputs.push_back({step.inputs[i], {pass_.sources[i]->dtype(), data[inputs[i]]}});
    return inner;
  }

  /// Makes the last part that has `data`.
  void make(const StepPlan& plan, const std::vector<std::byte*>& data, const Work& work) const {
    const PlannedPart& part = plan.parts()[data.size() - 1];
    const gpu::Stream* stream = work.launcher.stream;
    if (part.kind == PlannedPart::Kind::crop) {
      return crop_tile(stream, data[part.from[0]], part.crop, size_of(part.source->dtype()),
                       data.back());
    }
    const auto tile_of = [&](size_t number) {
      const PlannedPart& other = plan.parts()[number];
      return BoxTile{other.box, other.source->dtype(), data[number]};
    };
    std::vector<BoxTile> arguments;
    for (const size_t number : part.from) arguments.push_back(tile_of(number));
    const auto& source = dynamic_cast<const ComputedSource&>(*part.source);
    kernels_.at (&source)(tile_of(data.size() - 1), arguments, work);

    // Each source has its own codes, so a fault is explained before the next kernel runs.
    size_t fault = no_fault;
    if (stream != nullptr) {
      gpu::check_launches();
      stream->download(&fault, work.fault, sizeof(fault));
    } else {
      fault = *work.fault;
    }
    if (fault != no_fault) throw InputError(source.explain(fault));
  }

  const Pass& pass_;
  std::shared_ptr<const TileBuffers> buffers_;
  std::unique_ptr<Kernel> own_;
  std::vector<HeldTile> tiles_;
  std::map<const ComputedSource*, ComputedSource::BoxKernel> kernels_;
  size_t task_number_ = SIZE_MAX;
  Task task_;
};

void read_slice(const io::Source& source, const Slice& slice, std::byte* to) {
  if (slice.stride == slice.columns) return source.read({slice.first, slice.size()}, to);
  for (size_t row = 0; row < slice.rows; ++row) {
    source.read({slice.first + row * slice.stride, slice.columns},
                to + row * slice.columns * size_of(source.dtype()));
  }
}

/// As a pass of one step, with no lane.
void compute_slice(const ComputedSource& source, const Slice& slice, std::byte* to) {
  if (slice.size() == 0) return;
  const Pass copy{.tasks = 1,
                  .task = [&](size_t) { return Task{{{{slice}}}}; },
                  .sources = {&source},
                  .kernel = {}};
  const Pass pass = with_stored_sources(copy).value();
  const Step step = pass.task(0).steps[0];
  size_t fault = no_fault;
  Work work{.outputs = {{slice, to}}, .fault = &fault};
  std::vector<std::vector<std::byte>> inputs;
  for (size_t i = 0; i < pass.sources.size(); ++i) {
    const DType dtype = pass.sources[i]->dtype();
    std::byte* data = inputs.emplace_back(step.inputs[i].size() * size_of(dtype)).data();
    read_slice(*pass.sources[i], step.inputs[i], data);
    work.inputs.push_back({step.inputs[i], {dtype, data}});
  }
  Arena counter;
  pass.kernel({Backend::cpu, 1, 0, counter});
  const HostBuffer memory(counter.used());
  Arena arena(memory.data());
  pass.kernel({Backend::cpu, 1, 0, arena})->run(work);
}

}  // namespace

ComputedSource::ComputedSource(DType dtype, const Lengths& shape, Lengths grain,
                               std::vector<SharedSource> arguments, io::Labels labels,
                               std::string name)
    : DerivedSource(dtype, Shape(shape), std::move(labels), std::move(name)),
      grain_(std::move(grain)),
      arguments_(std::move(arguments)) {
  grain_.resize(shape.size(), 1);
}

std::vector<const io::InputArray*> ComputedSource::files() const {
  std::set<const io::InputArray*> seen;
  std::vector<const io::InputArray*> all;
  for (const SharedSource& argument : arguments_) {
    std::ranges::copy_if(argument->files(), std::back_inserter(all),
                         [&](const io::InputArray* file) { return seen.insert(file).second; });
  }
  return all;
}

void ComputedSource::read(Range elements, std::byte* to) const {
  compute_slice(*this, Slice::of_elements(elements), to);
}

void ComputedSource::read_tile(Range rows, Range columns, std::byte* to) const {
  compute_slice(*this, Slice::of_tile(rows, columns, shape().columns()), to);
}

std::optional<Pass> with_stored_sources(const Pass& pass) {
  const auto is_computed = [](const io::Source* source) {
    return dynamic_cast<const ComputedSource*>(source) != nullptr;
  };
  if (pass.kernel && std::ranges::none_of(pass.sources, is_computed)) return std::nullopt;
  const auto buffers = std::make_shared<const TileBuffers>(pass);
  Pass stored = pass;
  stored.sources.clear();
  stored.largest_inputs.clear();
  for (const TileBuffers::Buffer& read : buffers->reads) {
    stored.sources.push_back(read.source);
    stored.largest_inputs.push_back(read.elements);
  }
  stored.task = [&pass, buffers](size_t number) {
    Task task = pass.task(number);
    for (size_t place = 0; Step & step : task.steps) {
      const StepPlan plan = plan_of_step(pass, step);
      const std::vector<size_t> numbers = buffers->assign(plan);
      step.inputs.assign(buffers->reads.size(), {});
      for (size_t i = 0; i < numbers.size(); ++i) {
        if (plan.parts()[i].kind == PlannedPart::Kind::read)
          step.inputs[numbers[i]] = plan.parts()[i].slice;
      }
      // By this the kernel finds the step as it was.
      step.items = {place++, 1};
    }
    return task;
  };
  stored.kernel = [&pass, buffers](const KernelSetup& setup) {
    return std::make_unique<ComputingKernel>(pass, buffers, setup);
  };
  return stored;
}

}  // namespace gpubatch::engine
