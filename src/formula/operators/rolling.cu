// Statistics of rolling windows, by the method of van Herk, Gil and Werman. The axis is cut at
// fixed positions into blocks as long as the window, so each window is a suffix of one block and a
// prefix of the next. Nothing is ever subtracted: no error builds up, an infinity spoils only its
// own windows, and no bit depends on the boxes.

#include <algorithm>
#include <cmath>
#include <optional>
#include <type_traits>
#include <utility>

#include "formula/operators/lanes.hpp"
#include "formula/operators/rolling.hpp"

namespace gpubatch::formula {
namespace {

using StatisticKind = RollingStatistic::Kind;

// A window's state starts as State{}. It has a `count` of numbers, add(), merge() and value(). The
// order in which values are added is not that of their positions.

struct WindowSum {
  double count = 0;
  double sum = 0;

  GPUBATCH_FN void add(double value, size_t /*position*/) {
    count += value == value ? 1 : 0;
    sum += value == value ? value : 0;
  }
  GPUBATCH_FN void merge(const WindowSum& other) {
    count += other.count;
    sum += other.sum;
  }
  [[nodiscard]] GPUBATCH_FN double value(const RollingStatistic& wanted) const {
    if (wanted.kind == StatisticKind::mean) return sum / count;
    return wanted.kind == StatisticKind::sum ? sum : count;
  }
};

struct WindowProduct {
  double count = 0;
  double product = 1;

  GPUBATCH_FN void add(double value, size_t /*position*/) {
    count += value == value ? 1 : 0;
    product *= value == value ? value : 1;
  }
  GPUBATCH_FN void merge(const WindowProduct& other) {
    count += other.count;
    product *= other.product;
  }
  [[nodiscard]] GPUBATCH_FN double value(const RollingStatistic&) const { return product; }
};

/// With the sign -1 it is of the least value.
template <int Sign>
struct WindowExtreme {
  double count = 0;
  double greatest = -HUGE_VAL;

  GPUBATCH_FN void add(double value, size_t /*position*/) {
    merge({value == value ? 1.0 : 0.0, Sign * value});
  }
  GPUBATCH_FN void merge(const WindowExtreme& other) {
    count += other.count;
    greatest = other.greatest > greatest ? other.greatest : greatest;
  }
  [[nodiscard]] GPUBATCH_FN double value(const RollingStatistic&) const { return Sign * greatest; }
};

struct WindowVariance : Variance {
  GPUBATCH_FN void add(double value, size_t /*position*/) {
    Variance::add(as<Word>(value), value == value ? 1 : 0);
  }
  [[nodiscard]] GPUBATCH_FN double value(const RollingStatistic& wanted) const {
    return count > wanted.ddof ? central_squares() / (count - wanted.ddof) : as<double>(nan_word);
  }
};

/// The last number, or with the sign -1 the first.
template <int Sign>
struct WindowEnd {
  double count = 0;
  double place = -HUGE_VAL;
  double number = 0;

  GPUBATCH_FN void add(double value, size_t position) {
    const bool counts = value == value;
    merge({counts ? 1.0 : 0.0, counts ? Sign * static_cast<double>(position) : -HUGE_VAL, value});
  }
  GPUBATCH_FN void merge(const WindowEnd& other) {
    count += other.count;
    number = other.place > place ? other.number : number;
    place = other.place > place ? other.place : place;
  }
  [[nodiscard]] GPUBATCH_FN double value(const RollingStatistic&) const { return number; }
};

/// A strip is one block of the lines that lie side by side. The window of position i has the
/// positions from i to i + length - 1 of the axis as it would be with `before` more in front.
template <class State, class Element>
struct RollingWalker {
  const Element* elements;
  State* states;    ///< One for each result.
  double* results;  ///< Null if the states are what is wanted.
  Range read, written;
  size_t width, blocks;
  RollingWindow window;
  RollingStatistic statistic;

  template <size_t Most>
  GPUBATCH_FN void walk(size_t strip, Range lanes) const {
    const size_t used = Most == 1 ? 1 : lanes.count;
    const size_t outer = strip / blocks;
    const size_t start = (written.first / window.length() + strip % blocks) * window.length();
    const size_t next = start + window.length();
    const size_t first = start < written.first ? written.first : start;
    const size_t end = next < written.end() ? next : written.end();
    const auto place_of = [&](const Range& tile, size_t position) {
      return (outer * tile.count + position - tile.first) * width + lanes.first;
    };
    State running[Most];  // NOLINT(modernize-avoid-c-arrays): device code has no std::array
    const auto take = [&](size_t padded) {
      if (padded < window.before || padded - window.before >= read.end()) return;
      const Element* row = elements + place_of(read, padded - window.before);
      for (size_t lane = 0; lane < used; ++lane) {
        if constexpr (std::is_same_v<Element, State>) {
          running[lane].merge(row[lane]);
        } else {
          running[lane].add(row[lane], padded);
        }
      }
    };

    for (size_t lane = 0; lane < used; ++lane) running[lane] = State{};
    for (size_t position = next; position-- > first;) {
      take(position);
      if (position >= end) continue;
      State* suffixes = states + place_of(written, position);
      for (size_t lane = 0; lane < used; ++lane) suffixes[lane] = running[lane];
    }

    for (size_t lane = 0; lane < used; ++lane) running[lane] = State{};
    for (size_t position = start; position < end; ++position) {
      if (position > start) take(position + window.length() - 1);
      if (position >= first) finish(place_of(written, position), running, used);
    }
  }

  GPUBATCH_FN void finish(size_t place, const State* prefixes, size_t used) const {
    if (results == nullptr) {
      for (size_t lane = 0; lane < used; ++lane) states[place + lane].merge(prefixes[lane]);
      return;
    }
    const RollingStatistic wanted = statistic;
    for (size_t lane = 0; lane < used; ++lane) {
      State whole = states[place + lane];
      whole.merge(prefixes[lane]);
      const double value = whole.value(wanted);
      results[place + lane] = whole.count >= wanted.min_count ? value : as<double>(nan_word);
    }
  }
};

/// Along one axis. Between axes, an array of states has a last axis for the words of each.
template <class State>
class Rolling final : public TileOperator {
 public:
  static constexpr size_t words = sizeof(State) / sizeof(Word);

  struct Plan {
    Lengths shape;
    RollingWindow window;
    RollingStatistic statistic;
    bool takes_states;
    bool gives_states;
  };

  explicit Rolling(Plan plan) : plan_(std::move(plan)) {}

  [[nodiscard]] std::string parameters() const override {
    const auto& [kind, min_count, ddof] = plan_.statistic;
    return text_of_numbers(plan_.window.axis, plan_.window.before, plan_.window.after,
                           static_cast<int>(kind), min_count, ddof);
  }
  [[nodiscard]] bool goes_by_row(const Graph&, const Node&, size_t rows) const override {
    return plan_.window.axis == 0 && plan_.shape[0] == rows;
  }

  [[nodiscard]] std::optional<Carried> carried(const Graph&, const Node&, size_t axis,
                                               size_t) const override {
    if (axis == plan_.window.axis || axis >= plan_.shape.size()) return std::nullopt;
    return Carried{{axis}};
  }

  [[nodiscard]] Lengths grain() const override {
    // Under any --memory, this bounds the work that neighbouring boxes repeat.
    constexpr size_t most_repeats = 16;
    Lengths grain(plan_.shape.size(), 1);
    grain[plan_.window.axis] = ceil_div(plan_.window.length(), most_repeats);
    if (plan_.gives_states) grain.push_back(words);
    return grain;
  }

  [[nodiscard]] Box needs(size_t /*argument*/, const Box& box) const override {
    const size_t axis = plan_.window.axis;
    Box needed = box;
    needed.resize(plan_.shape.size());
    needed[axis] = plan_.window.around(box[axis], plan_.shape[axis]);
    if (plan_.takes_states) needed.push_back({0, words});
    return needed;
  }

  [[nodiscard]] size_t halo_rows() const override { return plan_.window.halo_rows(); }

  [[nodiscard]] size_t scratch_bytes(const Box& box) const override {
    return plan_.gives_states ? 0 : engine::size_of_box(box) * sizeof(State);
  }

  void run(const TileWork& work) const override {
    if (plan_.takes_states) return roll<State>(work);
    work.arguments[0].dtype == DType::float32 ? roll<float>(work) : roll<double>(work);
  }

 private:
  template <class Element>
  void roll(const TileWork& work) const {
    const RollingWindow& window = plan_.window;
    Box box = work.result.box;
    box.resize(plan_.shape.size());
    const Lines lines(box, window.axis);
    const Range written = box[window.axis];
    const size_t blocks =
        ceil_div(written.end(), window.length()) - written.first / window.length();
    walk_lanes(work, lines.count / lines.stride * blocks, lines.stride,
               RollingWalker<State, Element>{
                   work.arguments[0].as<const Element>(),
                   reinterpret_cast<State*>(plan_.gives_states ? work.result.data : work.scratch),
                   plan_.gives_states ? nullptr : work.result.as<double>(),
                   work.arguments[0].box[window.axis], written, lines.stride, blocks, window,
                   plan_.statistic});
  }

  Plan plan_;
};

template <class State>
Id rolled_with(Graph& graph, Id values, const std::vector<RollingWindow>& windows,
               RollingStatistic statistic, const std::string& purpose) {
  const Lengths shape = graph[values].shape;
  for (size_t i = 0; i < windows.size(); ++i) {
    const RollingWindow window = windows[i].within(shape[windows[i].axis]);
    const bool gives_states = i + 1 < windows.size();
    Lengths own = shape;
    if (gives_states) own.push_back(Rolling<State>::words);
    const typename Rolling<State>::Plan plan{shape, window, statistic, i > 0, gives_states};
    values = graph.add({.op = std::make_shared<Rolling<State>>(plan),
                        .shape = std::move(own),
                        .arguments = {values},
                        .dtype = gives_states ? DType::int64 : DType::float64,
                        .purpose = purpose});
  }
  return values;
}

}  // namespace

Id rolling_statistic(Graph& graph, Id values, const std::vector<RollingWindow>& windows,
                     RollingStatistic statistic, const std::string& purpose) {
  const auto with = [&](auto state) {
    return rolled_with<decltype(state)>(graph, values, windows, statistic, purpose);
  };
  switch (statistic.kind) {
    case StatisticKind::product: return with(WindowProduct{});
    case StatisticKind::min: return with(WindowExtreme<-1>{});
    case StatisticKind::max: return with(WindowExtreme<1>{});
    case StatisticKind::variance: return with(WindowVariance{});
    case StatisticKind::first: return with(WindowEnd<-1>{});
    case StatisticKind::last: return with(WindowEnd<1>{});
    default: return with(WindowSum{});
  }
}

}  // namespace gpubatch::formula
