// xarray's rank(). On a short axis each value is compared with all the others. On a long one the
// lines are sorted, and each value is then looked up in its own.

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "formula/language/call.hpp"
#include "formula/operators/lanes.hpp"

namespace gpubatch::formula {
namespace {

constexpr size_t longest_compared_line = 128;

/// The mean of the ranks, from 1, that equal values share.
GPUBATCH_FN inline double shared_rank(double below, double at_most, double divisor) {
  return (below + at_most + 1) / 2 / divisor;
}

/// A strip is one position of the lines that lie side by side.
template <class Element>
struct RankCounter {
  // As wide as an element, so that the loops vectorise well.
  using Counter = std::conditional_t<sizeof(Element) == 4, std::int32_t, std::int64_t>;

  const Element* values;
  double* ranks;
  size_t length, width;
  bool gives_shares;

  template <size_t Most>
  GPUBATCH_FN void walk(size_t strip, Range lanes) const {
    const size_t used = Most == 1 ? 1 : lanes.count;
    const Element* own = values + strip * width + lanes.first;
    const Element* other = own - strip % length * width;
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): device code has no std::array
    Counter below[Most], at_most[Most], numbers[Most];
    for (size_t lane = 0; lane < used; ++lane) below[lane] = at_most[lane] = numbers[lane] = 0;
    for (size_t position = 0; position < length; ++position, other += width) {
      for (size_t lane = 0; lane < used; ++lane) {
        below[lane] += other[lane] < own[lane] ? 1 : 0;
        at_most[lane] += other[lane] <= own[lane] ? 1 : 0;
        // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself
        numbers[lane] += other[lane] == other[lane] ? 1 : 0;
      }
    }
    for (size_t lane = 0; lane < used; ++lane) {
      const double rank =
          shared_rank(static_cast<double>(below[lane]), static_cast<double>(at_most[lane]),
                      gives_shares ? static_cast<double>(numbers[lane]) : 1);
      ranks[strip * width + lanes.first + lane] = at_most[lane] > 0 ? rank : as<double>(nan_word);
    }
  }
};

/// NaN has the greatest key.
template <class Element>
GPUBATCH_FN Word rank_key(Element value) {
  if constexpr (std::is_floating_point_v<Element>) {
    // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself
    return value == value ? real_key(value) : UINT64_MAX;
  } else {
    return wrapping(value) ^ top_bit;
  }
}

/// The first number below `count` for which a condition is false, if it is true of all before that.
template <class Condition>
GPUBATCH_FN size_t first_failing(size_t count, const Condition& holds) {
  if (count == 0) return 0;
  size_t first = 0;
  for (; count > 1; count -= count / 2) first += holds(first + count / 2) ? count / 2 : 0;
  return first + (holds(first) ? 1 : 0);
}

/// Puts the keys of each line side by side.
template <class Element>
struct RankKeyWriter {
  const Element* values;
  Word* keys;
  Lines lines;

  GPUBATCH_FN void operator()(size_t index) const {
    keys[index] = rank_key(values[lines.index(index / lines.length, index % lines.length)]);
  }
};

/// Merges the pairs of sorted runs of each line. A call writes one piece of a line, and finds where
/// that starts in both runs by a search along the merge path.
struct RunMerger {
  static constexpr size_t piece = 128;

  const Word* from;
  Word* to;
  size_t length, run;

  GPUBATCH_FN void operator()(size_t index) const {
    const size_t pieces = (length + piece - 1) / piece;
    const size_t line = index / pieces * length;
    size_t place = index % pieces * piece;
    const size_t end = clipped(place + piece);
    while (place < end) {
      const size_t start = place - place % (2 * run);
      const size_t middle = clipped(start + run);
      const size_t stop = clipped(middle + run);
      const Word* keys = from + line;
      const size_t done = place - start;
      const size_t least = done > stop - middle ? done - (stop - middle) : 0;
      const size_t most = done < middle - start ? done : middle - start;
      const size_t taken =
          least + first_failing(most - least, [&](size_t more) {
            return keys[start + least + more] <= keys[middle + done - least - more - 1];
          });
      size_t left = start + taken;
      size_t right = middle + done - taken;
      for (; place < end && place < stop; ++place) {
        const bool is_left = right == stop || (left < middle && keys[left] <= keys[right]);
        to[line + place] = keys[is_left ? left : right];
        left += is_left ? 1 : 0;
        right += is_left ? 0 : 1;
      }
    }
  }

  [[nodiscard]] GPUBATCH_FN size_t clipped(size_t place) const {
    return place < length ? place : length;
  }
};

template <class Element>
struct RankFinder {
  const Element* values;
  const Word* sorted;
  double* ranks;
  Lines lines;
  bool gives_shares;

  GPUBATCH_FN void operator()(size_t index) const {
    const size_t place = lines.index(index / lines.length, index % lines.length);
    const Word* keys = sorted + (index - index % lines.length);
    const auto keys_below = [&](Word key) {
      return first_failing(lines.length, [&](size_t i) { return keys[i] < key; });
    };
    const Word key = rank_key(values[place]);
    const size_t below = keys_below(key);
    size_t at_most = below + 1;
    if (at_most < lines.length && keys[at_most] == key)
      at_most = key == UINT64_MAX ? lines.length : keys_below(key + 1);
    constexpr bool has_nan = std::is_floating_point_v<Element>;
    const size_t divisor = !gives_shares ? 1 : has_nan ? keys_below(UINT64_MAX) : lines.length;
    ranks[place] = has_nan && key == UINT64_MAX
                       ? as<double>(nan_word)
                       : shared_rank(static_cast<double>(below), static_cast<double>(at_most),
                                     static_cast<double>(divisor));
  }
};

class Ranks final : public TileOperator {
 public:
  Ranks(Lengths shape, size_t axis, bool gives_shares)
      : shape_(std::move(shape)), axis_(axis), gives_shares_(gives_shares) {}

  [[nodiscard]] std::string parameters() const override {
    return text_of_numbers(axis_, gives_shares_);
  }
  [[nodiscard]] bool goes_by_row(const Graph&, const Node&, size_t) const override { return false; }
  [[nodiscard]] std::optional<Carried> carried(const Graph&, const Node&, size_t axis,
                                               size_t) const override {
    if (axis == axis_) return std::nullopt;
    return Carried{{axis}};
  }

  [[nodiscard]] Lengths grain() const override {
    Lengths grain(shape_.size(), 1);
    grain[axis_] = shape_[axis_];
    return grain;
  }
  [[nodiscard]] size_t scratch_bytes(const Box& box) const override {
    return sorts() ? 2 * engine::size_of_box(box) * sizeof(Word) : 0;
  }

  void run(const TileWork& work) const override {
    const DType dtype = work.arguments[0].dtype;
    if (dtype == DType::float32) return rank<float>(work);
    dtype == DType::float64 ? rank<double>(work) : rank<int64_t>(work);
  }

 private:
  [[nodiscard]] bool sorts() const { return shape_[axis_] > longest_compared_line; }

  template <class Element>
  void rank(const TileWork& work) const {
    const Lines lines(work.result.box, axis_);
    const size_t size = work.result.size();
    const auto* values = work.arguments[0].as<const Element>();
    auto* ranks = work.result.as<double>();
    if (!sorts()) {
      return walk_lanes(
          work, size / lines.stride, lines.stride,
          RankCounter<Element>{values, ranks, lines.length, lines.stride, gives_shares_});
    }
    auto* keys = reinterpret_cast<Word*>(work.scratch);
    Word* spare = keys + size;
    work.for_each(size, RankKeyWriter<Element>{values, keys, lines});
    for (size_t run = 1; run < lines.length; run *= 2, std::swap(keys, spare)) {
      work.for_each(lines.count * ceil_div(lines.length, RunMerger::piece),
                    RunMerger{keys, spare, lines.length, run});
    }
    work.for_each(size, RankFinder<Element>{values, keys, ranks, lines, gives_shares_});
  }

  Lengths shape_;
  size_t axis_;
  bool gives_shares_;
};

Value ranks_along_axis(const Call& call) {
  Graph& graph = call.graph;
  const Value x = call.builder.unmasked(call.expression, call.self);
  if (x.type == Value::Type::text) call.refuse("self", "this needs numbers, and not text");
  const size_t axis = call.axis("dim", x);
  const Id ordered =
      x.has_all_bits ? graph.apply(Op::bitwise_xor, x.node, graph.constant(top_bit)) : x.node;
  const DType dtype = x.type == Value::Type::real ? x.kernel_dtype() : DType::int64;
  const Id ranks = graph.add({.op = std::make_shared<Ranks>(x.lengths(), axis, call.flag("pct")),
                              .shape = x.lengths(),
                              .arguments = {with_dtype(graph, ordered, dtype)},
                              .dtype = DType::float64,
                              .purpose = "rank"});
  Value result = call.builder.with(x, ranks, Value::Type::real, DType::float64);
  result.name = x.name;
  return result;
}

const Function rank_method({"DataArray.rank"}, {"self", "dim", "*", "pct", "keep_attrs"}, 2,
                           ranks_along_axis);

}  // namespace
}  // namespace gpubatch::formula
