#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/dtype.hpp"
#include "formula/device/arithmetic.hpp"
#include "formula/functions.hpp"

namespace gpubatch::formula {

#define GPUBATCH_ENUMERATE(name, ...) name,
/// A checkpoint hashes these numbers, so new ones go last.
enum class Op : std::uint8_t {
  GPUBATCH_OPERATIONS(GPUBATCH_ENUMERATE) GPUBATCH_FUNCTIONS(GPUBATCH_ENUMERATE)
      GPUBATCH_FUNCTIONS_OF_TWO(GPUBATCH_ENUMERATE) GPUBATCH_ROUNDED_OPERATIONS(GPUBATCH_ENUMERATE)
};
#undef GPUBATCH_ENUMERATE

bool can_fail(Op op);

enum class Accumulator : std::uint8_t { sum, count, integer_sum, max, argmax, variance };

/// Calls `function` with an empty state of that kind.
template <class Function>
decltype(auto) visit_state(Accumulator kind, Function&& function) {
  switch (kind) {
    case Accumulator::sum: return function(Sum{});
    case Accumulator::count: return function(Count{});
    case Accumulator::integer_sum: return function(IntegerSum{});
    case Accumulator::max: return function(Max{});
    case Accumulator::argmax: return function(ArgMax{});
    case Accumulator::variance: break;
  }
  return function(Variance{});
}

inline size_t state_bytes(Accumulator kind) {
  return visit_state(kind, [](auto state) { return sizeof(state); });
}

using Id = size_t;
using Lengths = std::vector<size_t>;
/// A small array, which every rank has whole.
using Table = std::shared_ptr<const std::vector<Word>>;

size_t elements_in(const Lengths& shape, size_t first_axis = 0);
/// In row order, of the axes whose mark is `wanted`; 0 for the others.
std::vector<int64_t> strides_among(const Lengths& shape, const std::vector<bool>& marks,
                                   bool wanted);

/// Where a position along an axis comes from: start + step × the position along `axis` of another
/// array, or just `start`.
struct Along {
  static constexpr size_t nowhere = SIZE_MAX;
  size_t axis = nowhere;
  int64_t start = 0;
  int64_t step = 0;

  auto operator<=>(const Along&) const = default;  // NOLINT(modernize-use-nullptr): it has none
};

/// An array of words that is never stored unless it has to be.
struct Node {
  enum class Kind : std::uint8_t {
    constant,
    table,
    input,
    position,   ///< the sum of each axis's position times its `strides`
    operation,  ///< on one or two arguments, which broadcast
    choice,     ///< the second argument where the first is true, and else the third
    view,       ///< each axis of its argument goes `along` one of its own
    take,       ///< the rows of the first argument that the second numbers
    search,     ///< the position of the second argument among the first
    fold,       ///< its two arguments through an accumulator
    select,     ///< a quantile of keys
    distinct,   ///< the sorted keys that occur, and then whether any was missing
  };

  Kind kind = Kind::constant;
  Lengths shape{};
  std::vector<Id> arguments{};
  Op op{};
  Word word = 0;  ///< a constant; the number of an input; a quantile's fraction
  Table table{};
  DType dtype{};  ///< of an input
  std::vector<int64_t> strides{};
  std::vector<Along> along{};

  // Of a fold or a select. Its shape is `domain` with 1 for each axis that is `reduced`.
  Accumulator accumulator{};
  Lengths domain{};
  std::vector<bool> reduced{};
  /// If set, the last argument gives each row's group, or this number for none. The shape then has
  /// this first.
  std::optional<size_t> groups{};
  bool is_median = false;
  bool of_singles = false;

  std::string complaint{};  ///< if it fails
  std::string purpose{};    ///< for showing the passes

  // The graph works these out.
  bool is_streamed = false;   ///< it needs an input, or is too large for a table
  bool has_row_work = false;  ///< it needs a fold or select within each row, in the same pass
  bool skips_rows = false;    ///< it needs a slice of an input's rows that has a step
  bool reads_inputs = false;
  bool is_provisional = false;  ///< its shape awaits keys that are not yet found
  size_t width = 1;             ///< the most elements that one of its rows is made from
  size_t height = 1;

  [[nodiscard]] bool reduces() const { return kind >= Kind::fold; }
  /// Whether it needs all the rows, and so a pass of its own before any that uses it.
  [[nodiscard]] bool is_total() const { return reduces() && reduced.front(); }
  [[nodiscard]] Quantile quantile() const { return {as<double>(word), is_median, of_singles}; }
};

/// Nodes, each of which is there only once however often it is asked for.
class Graph {
 public:
  const Node& operator[](Id id) const { return nodes_[id]; }
  Id add(Node node);

  Id constant(Word word) { return add({.word = word}); }
  Id real(double number) { return constant(as<Word>(number)); }
  Id whole(int64_t number) { return constant(wrapping(number)); }
  /// Nothing unless the node is a constant.
  [[nodiscard]] std::optional<double> real_constant(Id id) const {
    if (nodes_[id].kind != Node::Kind::constant) return std::nullopt;
    return as<double>(nodes_[id].word);
  }
  Id table(std::vector<Word> words, Lengths shape);
  /// Counts along the axes that are `counted`, in row order.
  Id position(const Lengths& shape, const std::vector<bool>& counted);
  /// Works constants out at once. Throws InputError with `complaint` if that fails.
  Id apply(Op op, Id a, std::optional<Id> b = {}, const std::string& complaint = "");
  Id choose(Id condition, Id if_true, Id if_false);
  Id view(Id source, Lengths shape, std::vector<Along> along);
  /// The rows of a small array that a vector numbers.
  Id take(Id table, Id numbers);
  /// With axes of length 1 added or removed.
  Id reshape(Id source, const Lengths& shape);
  /// Stands in for a node until keys are found.
  Id provisional(const Lengths& shape);
  /// A table of so many rows, from those of `source` that have their numbers.
  Id gather(Id source, Id numbers, size_t rows, std::string purpose);
  /// The same values, by way of a table.
  Id collect(Id source);

  /// A fold or a select, with its arguments, `domain` and `reduced`.
  Id reduce(Node node);

 private:
  Id elementwise(Node node);
  Id beside_rows_of(const Lengths& whole, Id part);
  void work_out(Node& node) const;

  std::deque<Node> nodes_;
  std::map<std::string, Id> by_content_;
};

/// One operation, as the interpreter does it. Nothing if it fails.
std::optional<Word> apply_once(Op op, Word a, Word b);

}  // namespace gpubatch::formula
