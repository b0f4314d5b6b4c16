// Most rows are certain of their centre after a Guess. The others are gathered, and searched for.

#include <mutex>

#include "neighbours/gpu/guess.cuh"
#include "neighbours/gpu/prefilter.cuh"
#include "neighbours/gpu/top_k.cuh"
#include "neighbours/labeller.hpp"

namespace gpubatch::neighbours {
namespace {

struct Centres {
  double* values;
  Side side;
  CentreBound* bounds;
};

/// The first lane to run uploads the centres for all.
struct SharedCentres {
  std::once_flag once;
  const Centres* centres = nullptr;
};

/// The rows in doubt, each with the limit that its guess gives.
struct UncertainRows {
  unsigned* count;
  std::uint32_t* rows;
  Neighbour* nearest;
};

void set_bounds(const gpu::Launcher& launcher, HalfRows centres, size_t k, CentreBound* bounds) {
  gpu::for_each(launcher, centres.capacity, [=] __device__(size_t i) {
    bounds[i] = centre_bound(i < k ? centres.squares[i] : 0);
  });
}

void judge(const gpu::Launcher& launcher, const Space& space, GuessJob job, std::uint32_t* labels,
           UncertainRows uncertain) {
  const Metric metric = space.metric;
  const size_t columns = space.columns;
  const bool has_guessed = space.filter != Filter::none;
  launcher.stream->fill(uncertain.count, 0, sizeof(*uncertain.count));
  gpu::for_each(launcher, job.count, [=] __device__(size_t row) {
    const Guess guess = has_guessed ? job.guesses[row] : Guess{};
    const double square = job.queries.squares[row];
    const double limit =
        guess.limit(metric, columns, job.error, square, job.centres.squares[guess.centre]);
    labels[row] = guess.centre;
    if (guess.is_certain(query_bound(metric, columns, square, limit))) return;
    const unsigned slot = atomicAdd(uncertain.count, 1U);
    uncertain.rows[slot] = static_cast<std::uint32_t>(row);
    uncertain.nearest[slot] = {limit};
  });
}

template <class Word>
void gather(const gpu::Launcher& launcher, const std::byte* from, size_t row_bytes,
            const std::uint32_t* rows, size_t count, std::byte* to) {
  const size_t words = row_bytes / sizeof(Word);
  gpu::for_each(launcher, count * words, [=] __device__(size_t i) {
    reinterpret_cast<Word*>(to)[i] =
        reinterpret_cast<const Word*>(from)[rows[i / words] * words + i % words];
  });
}

void relabel(const gpu::Launcher& launcher, UncertainRows uncertain, size_t count,
             std::uint32_t* labels) {
  gpu::for_each(launcher, count, [=] __device__(size_t i) {
    // A row that is refused finds nobody.
    if (uncertain.nearest[i].index != Neighbour::nobody)
      labels[uncertain.rows[i]] = static_cast<std::uint32_t>(uncertain.nearest[i].index);
  });
}

class GpuLabeller final : public Labeller {
 public:
  GpuLabeller(const Labelling& labelling, Arena& scratch, std::shared_ptr<SharedCentres> shared)
      : labelling_(labelling),
        batch_(std::min(ceil_div(labelling.step_rows, 4), 32 * kib)),
        prefilter_(labelling.space, {batch_, labelling.k(), 128}, scratch),
        own_centres_{scratch.take<double>(labelling.centre_values()),
                     {{scratch, labelling.space.columns, labelling.k()}},
                     scratch.take<CentreBound>(HalfRows::capacity_for(labelling.k()))},
        rows_{{scratch, labelling.space.columns, labelling.step_rows}},
        gathered_{{scratch, labelling.space.columns, batch_}},
        gathered_bytes_(
            scratch.take<std::byte>(batch_ * labelling.space.columns * size_of(labelling.dtype))),
        guesses_(scratch.take<Guess>(labelling.step_rows)),
        labels_(scratch.take<std::uint32_t>(labelling.step_rows)),
        uncertain_{scratch.take<unsigned>(1), scratch.take<std::uint32_t>(labelling.step_rows),
                   scratch.take<Neighbour>(labelling.step_rows)},
        ignored_fault_(scratch.take<size_t>(1)),
        shared_(std::move(shared)) {}

  const std::uint32_t* label(const engine::Work& work) override {
    rows_.stored = work.inputs[0];
    prefilter_.prepare(work, rows_);
    // The rows are checked now, and a mean that rounds to beyond the largest value is no fault.
    engine::Work unchecked = work;
    unchecked.fault = ignored_fault_;
    std::call_once(shared_->once, [&] { upload_centres(unchecked); });

    const Centres& centres = *shared_->centres;
    const GuessJob job{rows_.halves,   rows_.stored.rows, centres.side.halves,
                       centres.bounds, labelling_.k(),    prefilter_.error(),
                       guesses_};
    if (prefilter_.is_fused()) {
      guess_on_hopper(work.launcher, job);
    } else if (labelling_.space.filter != Filter::none) {
      guess_by_blas(work, job, prefilter_.products());
    }
    judge(work.launcher, labelling_.space, job, labels_, uncertain_);
    unsigned count = 0;
    work.launcher.stream->download(&count, uncertain_.count, sizeof(count));
    const Split batches{{0, count}, batch_};
    for (size_t i = 0; i < batches.parts(); ++i) search_for(unchecked, batches[i]);
    if (count > 0) relabel(work.launcher, uncertain_, count, labels_);
    return labels_;
  }

  [[nodiscard]] const double* centres() const override { return shared_->centres->values; }

 private:
  void upload_centres(const engine::Work& work) {
    const gpu::Stream& stream = *work.launcher.stream;
    stream.copy(own_centres_.values, labelling_.centres,
                labelling_.centre_values() * sizeof(double));
    own_centres_.side.stored = labelling_.centres_at(own_centres_.values);
    prefilter_.prepare(work, own_centres_.side);
    set_bounds(work.launcher, own_centres_.side.halves, labelling_.k(), own_centres_.bounds);
    stream.wait();
    shared_->centres = &own_centres_;
  }

  void search_for(const engine::Work& work, Range uncertain) {
    const engine::Operand& stored = rows_.stored;
    const size_t row_bytes = stored.columns * size_of(stored.dtype);
    (row_bytes % sizeof(uint4) == 0 ? gather<uint4>
                                    : gather<std::uint8_t>)(work.launcher, stored.data, row_bytes,
                                                            uncertain_.rows + uncertain.first,
                                                            uncertain.count, gathered_bytes_);
    gathered_.stored = {engine::Slice::of_rows({0, uncertain.count}, stored.columns),
                        {stored.dtype, gathered_bytes_}};
    prefilter_.prepare(work, gathered_);
    prefilter_.face(work, gathered_, shared_->centres->side);
    const Scan scan{{0, uncertain.count}, {0, labelling_.k()}};
    const TopK top_k{uncertain_.nearest + uncertain.first, 1, 0, false};
    prefilter_.measure_all(scan, prefilter_.filter(scan, Prefilter::usual_room(scan), top_k),
                           top_k);
  }

  Labelling labelling_;
  size_t batch_;  ///< of rows in doubt
  Prefilter prefilter_;
  Centres own_centres_;
  Side rows_;
  Side gathered_;
  std::byte* gathered_bytes_;
  Guess* guesses_;
  std::uint32_t* labels_;
  UncertainRows uncertain_;
  size_t* ignored_fault_;
  std::shared_ptr<SharedCentres> shared_;
};

}  // namespace

LabellerMaker gpu_labellers(const Labelling& labelling) {
  return [labelling, shared = std::make_shared<SharedCentres>()](const engine::KernelSetup& setup) {
    return std::make_unique<GpuLabeller>(labelling, setup.scratch, shared);
  };
}

}  // namespace gpubatch::neighbours
