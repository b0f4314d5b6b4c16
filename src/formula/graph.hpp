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
          GPUBATCH_ERROR_FUNCTIONS(GPUBATCH_ENUMERATE)
};
#undef GPUBATCH_ENUMERATE

bool can_fail(Op op);

enum class Accumulator : std::uint8_t {
  sum,
  count,
  integer_sum,
  max,
  argmax,
  variance,
  product,
  integer_product
};

/// Calls `function` with an empty state of that kind.
template <class Function>
decltype(auto) visit_state(Accumulator kind, Function&& function) {
  switch (kind) {
    case Accumulator::sum: return function(Sum{});
    case Accumulator::count: return function(Count{});
    case Accumulator::integer_sum: return function(IntegerSum{});
    case Accumulator::max: return function(Max{});
    case Accumulator::argmax: return function(ArgMax{});
    case Accumulator::product: return function(ProductOfReals{});
    case Accumulator::integer_product: return function(ProductOfWholes{});
    case Accumulator::variance: break;
  }
  return function(Variance{});
}

inline size_t state_bytes(Accumulator kind) {
  return visit_state(kind, [](auto state) { return sizeof(state); });
}

/// An array that needs no input is worked out on the host up to this size, with no pass.
inline constexpr size_t most_host_elements = size_t{1} << 20;

using Id = size_t;
using Lengths = std::vector<size_t>;
/// A small array, which every rank has whole.
using Table = std::shared_ptr<const std::vector<Word>>;

size_t elements_in(const Lengths& shape, size_t first_axis = 0);
/// In row order, of the axes whose mark is `wanted`; 0 for the others.
std::vector<int64_t> strides_among(const Lengths& shape, const std::vector<bool>& marks,
                                   bool wanted);

/// The strides of an array whose elements lie in row order.
std::vector<int64_t> row_order(const Lengths& shape);

/// Where a position along an axis comes from: start + step × the position along `axis` of another
/// array, or just `start`.
struct Along {
  static constexpr size_t nowhere = SIZE_MAX;
  size_t axis = nowhere;
  int64_t start = 0;
  int64_t step = 0;

  auto operator<=>(const Along&) const = default;  // NOLINT(modernize-use-nullptr): it has none
};

class Operator;

/// An array that is never stored unless it has to be: an operator, and the nodes that it works on.
struct Node {
  std::shared_ptr<const Operator> op;
  Lengths shape{};
  std::vector<Id> arguments{};
  /// The type in which kernels get its elements. With none they are bare words, which only fused
  /// operators take.
  std::optional<DType> dtype{};
  std::string complaint{};      ///< The message if it fails.
  std::string purpose{};        ///< What a dry run calls its pass.
  bool is_provisional = false;  ///< Its shape awaits keys or counts that are not yet found.

  // The graph works these out.
  bool is_streamed = false;   ///< It needs an input, or is too large for a table.
  bool is_barrier = false;    ///< It has to be finished before any pass that uses it begins.
  bool is_total = false;      ///< It is a barrier that reduces the rows to a table.
  bool has_row_work = false;  ///< It needs a reduction within each row, in the same pass.
  bool skips_rows = false;    ///< It needs a slice of an input's rows that has a step.
  bool reads_inputs = false;
  size_t width = 1;  ///< The most elements that one of its rows is made from.
  size_t height = 1;

  /// Null if its operator is of another class.
  template <class Class>
  [[nodiscard]] const Class* as() const {
    return dynamic_cast<const Class*>(op.get());
  }
  /// The elements that it visits, which for a reduction are those before it.
  [[nodiscard]] const Lengths& domain() const;
  /// Whether passes get its elements step by step, and not as a table.
  [[nodiscard]] bool flows() const { return is_streamed && !is_barrier; }
};

/// Which axes a reduction removes. Its result has the length 1 along those.
struct Reduced {
  Lengths domain;
  std::vector<bool> axes;
  /// If set, the last argument gives each row's group, or this number for none. The result then has
  /// this length first.
  std::optional<size_t> groups{};
};

/// Nodes, each of which is there only once however often it is asked for. The functions that make
/// one are defined beside its operator.
class Graph {
 public:
  const Node& operator[](Id id) const { return nodes_[id]; }
  Id add(Node node);

  Id input(size_t number, Lengths shape, DType dtype);
  Id constant(Word word);
  Id real(double number) { return constant(as<Word>(number)); }
  Id whole(int64_t number) { return constant(wrapping(number)); }
  Id table(std::vector<Word> words, Lengths shape, bool is_provisional = false);
  /// Counts along the axes that are `counted`, in row order.
  Id position(const Lengths& shape, const std::vector<bool>& counted);
  /// Stands in for a node until keys are found.
  Id provisional(const Lengths& shape);

  /// Works constants out at once. Throws InputError with `complaint` if that fails.
  Id apply(Op op, Id a, std::optional<Id> b = {}, const std::string& complaint = "");
  Id choose(Id condition, Id if_true, Id if_false);
  /// The same words, which kernels are to get as `dtype`, unless they have a type already.
  Id typed(Id source, DType dtype);
  /// Likewise, in place of any type that they have. It must hold their values.
  Id retyped(Id source, DType dtype);
  /// Each axis of the source goes `along` one of the view's.
  Id view(Id source, Lengths shape, std::vector<Along> along);
  /// The same elements in row order, in another shape.
  Id reshape(Id source, const Lengths& shape);
  /// Arrays with the same rows, end to end along a later axis. One alone may change its shape.
  Id join_rows(std::vector<Id> parts, size_t axis, Lengths shape);
  /// The rows of a small array that a vector numbers.
  Id take(Id table, Id numbers);
  /// The position of each key in a sorted table that has it.
  Id search(Id sorted, Id keys, bool is_provisional = false);

  /// Two arguments, and then any groups, through an accumulator.
  Id fold(Accumulator accumulator, std::vector<Id> arguments, Reduced reduced, std::string purpose,
          std::string complaint = "");
  /// A quantile of keys, of which 0 stands for none. The second argument gives any groups.
  Id select(Quantile quantile, std::vector<Id> arguments, Reduced reduced, std::string purpose);
  /// The sorted keys that occur in a vector, and then whether any was 0.
  Id distinct(Id keys);
  /// A table of so many rows, from those of `source` that have their numbers.
  Id gather(Id source, Id numbers, size_t rows, std::string purpose);
  /// The same values, by way of a table.
  Id collect(Id source);

  /// One of the arrays that a SourceOperator makes.
  Id result(Id made, size_t number, Lengths shape, DType dtype);
  /// The same values, by way of an intermediate.
  Id store(Id source);
  /// Likewise, of the `kept` rows for which a vector is true.
  Id store_rows(Id source, Id mask, size_t kept, bool is_provisional);

  /// Nothing unless the node is a constant.
  [[nodiscard]] std::optional<Word> word_of(Id id) const;
  [[nodiscard]] std::optional<double> real_constant(Id id) const {
    const auto word = word_of(id);
    return word ? std::optional(as<double>(*word)) : std::nullopt;
  }
  /// Null unless the node is a constant or a table.
  [[nodiscard]] Table literal(Id id) const;
  /// Nothing unless the node is an elementwise operation.
  [[nodiscard]] std::optional<Op> operation_of(Id id) const;
  [[nodiscard]] bool is_input(Id id) const;
  /// Whether its elements can be read with no kernel.
  [[nodiscard]] bool is_stored(Id id) const;

  /// Adds a node whose shape is that to which its arguments broadcast.
  Id elementwise(Node node);
  /// `part`, in a form that a pass over the rows of `whole` can use.
  Id beside_rows_of(const Lengths& whole, Id part);

 private:
  void work_out(Node& node) const;

  std::deque<Node> nodes_;
  std::map<std::string, Id> by_content_;
};

/// One operation, as the interpreter does it. Nothing if it fails.
std::optional<Word> apply_once(Op op, Word a, Word b);

}  // namespace gpubatch::formula
