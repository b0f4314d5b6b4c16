#include <algorithm>
#include <cstdlib>
#include <span>

#include "core/error.hpp"
#include "io/input_array.hpp"
#include "io/views.hpp"

namespace gpubatch::io {
namespace {

using PositionRun = Positions::Run;

/// What is read at once and then picked from, which should stay in the cache.
constexpr size_t gather_bytes = 512 * kib;
/// Bounds the memory of a read whose positions are scattered.
constexpr size_t most_runs_at_once = 16 * kib;

Range span_of(const PositionRun& run) {
  const size_t last = run[run.count - 1];
  const size_t lowest = std::min(run.first, last);
  return {lowest, std::max(run.first, last) - lowest + 1};
}

/// Runs that lie close together, and are read at once with what is between them.
struct Cluster {
  Range span;
  Range runs;
};

/// Cuts and sorts `runs` into clusters. Sorting has a read visit each chunk once, in any order.
std::vector<Cluster> cluster(std::vector<PositionRun>& runs, size_t widest_gap, size_t longest) {
  std::vector<PositionRun> cut;
  for (const PositionRun& run : runs) {
    const auto stride = static_cast<size_t>(std::abs(run.step));
    size_t most = stride == 0 ? run.count : ceil_div(longest, stride);
    if (stride > widest_gap + 1) most = 1;
    for (size_t i = 0; i < run.count; i += most)
      cut.push_back({run[i], std::min(most, run.count - i), run.step, run.place + i});
  }
  runs = std::move(cut);
  std::ranges::sort(runs, {}, [](const PositionRun& run) { return span_of(run).first; });
  std::vector<Cluster> clusters;
  for (size_t i = 0; i < runs.size(); ++i) {
    const Range span = span_of(runs[i]);
    if (clusters.empty() || span.first > clusters.back().span.end() + widest_gap ||
        span.end() - clusters.back().span.first > longest) {
      clusters.push_back({span, {i, 0}});
    }
    Cluster& last = clusters.back();
    last.span.count = std::max(last.span.count, span.end() - last.span.first);
    ++last.runs.count;
  }
  return clusters;
}

/// The first runs of a range of places, as many as may be taken at once.
template <class RunFrom>
Positions first_runs(Range places, const RunFrom& run_from) {
  Positions taken;
  for (size_t cost = 0; taken.size() < places.count && cost < most_runs_at_once;) {
    PositionRun run = run_from(places.first + taken.size());
    // A wide step will be cut into a run for each position.
    const bool is_sparse = std::abs(run.step) > 16;
    run.count = std::min(
        {run.count, places.count - taken.size(), is_sparse ? most_runs_at_once : SIZE_MAX});
    cost += is_sparse ? run.count : 1;
    taken.append(run);
  }
  return taken;
}

Shape shape_of_selection(const std::vector<Positions>& axes) {
  std::vector<size_t> lengths(axes.size());
  std::ranges::transform(axes, lengths.begin(), &Positions::size);
  return Shape(std::move(lengths));
}

}  // namespace

Positions::Positions(const std::vector<size_t>& list) {
  for (const size_t position : list) append({position, 1});
}

void Positions::append(Run run) {
  if (run.count == 0) return;
  if (run.count == 1) run.step = 1;
  if (!runs_.empty()) {
    Run& last = runs_.back();
    const auto step = static_cast<std::ptrdiff_t>(run.first - last[last.count - 1]);
    // A lone position joins only its neighbour, or it would take the first of the next run.
    const bool continues = last.count == 1 ? std::abs(step) <= 1 : step == last.step;
    if (continues && (run.count == 1 || step == run.step)) {
      last.step = step;
      last.count += run.count;
      return;
    }
  }
  run.place = size();
  runs_.push_back(run);
}

Positions::Run Positions::run_from(size_t place) const {
  const Run& run = *std::prev(std::ranges::upper_bound(runs_, place, {}, &Run::place));
  const size_t passed = place - run.place;
  return {run[passed], run.count - passed, run.step, place};
}

Selection::Selection(std::shared_ptr<const Source> whole, std::vector<Positions> axes,
                     Labels labels)
    : DerivedSource(whole->dtype(), shape_of_selection(axes), std::move(labels), whole->name()),
      whole_(std::move(whole)),
      axes_(std::move(axes)) {
  const std::vector<size_t>& lengths = whole_->shape().axes();
  ensure(axes_.size() == lengths.size(), "a selection needs positions along each axis");
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    for (const PositionRun& run : axes_[axis].runs()) {
      ensure(std::max(run.first, run[run.count - 1]) < lengths[axis],
             "a selection is outside its source");
    }
  }
  if (axes_.empty()) axes_.push_back(Positions::all(1));
  if (whole_->reads_tiles_cheaply()) return;
  size_t band_bytes = gather_bytes;
  for (const InputArray* input : files())
    band_bytes = std::max(band_bytes, input->manifest().chunks.band_bytes);
  band_rows_ =
      ceil_div(band_bytes, std::max<size_t>(whole_->shape().columns(), 1) * size_of(dtype()));
}

Positions::Run Selection::columns_from(size_t column) const {
  PositionRun run{0, 1};
  size_t stride = 1;
  bool has_whole_axes = true;  // so far, from the last one
  for (size_t axis = axes_.size(); --axis > 0; column /= axes_[axis].size()) {
    const size_t length = whole_->shape().axes()[axis];
    const PositionRun along = axes_[axis].run_from(column % axes_[axis].size());
    if (has_whole_axes && stride == 1) {
      run = {0, along.count, along.step};
    } else if (has_whole_axes && along.step == 1) {
      run.count += (along.count - 1) * stride;
    }
    run.first += along.first * stride;
    const PositionRun& first = axes_[axis].runs().front();
    has_whole_axes &= axes_[axis].size() == length && first.count == length && first.step == 1;
    stride *= length;
  }
  return run;
}

void Selection::read(Range elements, std::byte* to) const {
  for_each_tile(elements, shape().columns(), [&](Range rows, Range columns, size_t before) {
    read_tile(rows, columns, to + before * size_of(dtype()));
  });
}

void Selection::read_tile(Range rows, Range columns, std::byte* to) const {
  ensure(rows.end() <= shape().rows() && columns.end() <= shape().columns(),
         "a tile is outside its selection");
  const size_t size = size_of(dtype());
  const size_t pitch = columns.count * size;
  for (size_t left = 0; left < columns.count;) {
    const Positions across = first_runs({columns.first + left, columns.count - left},
                                        [&](size_t column) { return columns_from(column); });
    for (size_t above = 0; above < rows.count;) {
      const Positions down = first_runs({rows.first + above, rows.count - above},
                                        [&](size_t row) { return axes_[0].run_from(row); });
      gather(down, across, to + above * pitch + left * size, pitch);
      above += down.size();
    }
    left += across.size();
  }
}

void Selection::gather(const Positions& rows, const Positions& columns, std::byte* to,
                       size_t pitch) const {
  const size_t size = size_of(dtype());
  std::vector<PositionRun> across = columns.runs();
  std::vector<PositionRun> down = rows.runs();
  if (across.size() == 1 && across[0].step == 1 && across[0].count * size == pitch) {
    std::erase_if(down, [&](const PositionRun& run) {
      const bool is_direct =
          run.step == 1 && (run.count * pitch >= 16 * kib || rows.runs().size() == 1);
      if (is_direct) whole_->read_tile(span_of(run), span_of(across[0]), to + run.place * pitch);
      return is_direct;
    });
  }
  // Even a narrow gap between columns may be a whole chunk, which need not be decoded.
  const size_t page = 4 * kib / size;
  const std::vector<Cluster> bunches =
      cluster(across, whole_->reads_tiles_cheaply() ? page : 16, gather_bytes / size);
  size_t widest = 1;
  for (const Cluster& bunch : bunches) widest = std::max(widest, bunch.span.count);
  // Each bunch of columns goes over the same rows, and should find their chunks still decoded.
  const size_t tallest =
      std::min(gather_bytes / size / widest, bunches.size() > 1 ? band_rows_ : SIZE_MAX);

  std::vector<std::byte> block;
  for (const Cluster& band : cluster(down, page / whole_->shape().columns(), tallest)) {
    for (const Cluster& bunch : bunches) {
      const size_t block_pitch = bunch.span.count * size;
      block.resize(std::max(block.size(), band.span.count * block_pitch));
      whole_->read_tile(band.span, bunch.span, block.data());
      for (const PositionRun& row : std::span(down).subspan(band.runs.first, band.runs.count)) {
        for (const PositionRun& run :
             std::span(across).subspan(bunch.runs.first, bunch.runs.count)) {
          const auto corner = [&](size_t i) {
            return &block[(row[i] - band.span.first) * block_pitch +
                          (run.first - bunch.span.first) * size];
          };
          std::byte* target = to + row.place * pitch + run.place * size;
          if (run.step == 1) {
            copy_runs(corner(0), static_cast<size_t>(row.step) * block_pitch, target, pitch,
                      row.count, run.count * size);
            continue;
          }
          for (size_t i = 0; i < row.count; ++i)
            copy_runs(corner(i), static_cast<size_t>(run.step) * size, target + i * pitch, size,
                      run.count, size);
        }
      }
    }
  }
}

std::string Selection::locate(size_t element) const {
  const size_t width = shape().columns();
  return whole_->locate(axes_[0].run_from(element / width).first * whole_->shape().columns() +
                        columns_from(element % width).first);
}

std::string Selection::locate_row(size_t row) const {
  return whole_->locate_row(axes_[0].run_from(row).first);
}

}  // namespace gpubatch::io
