#pragma once

#include <array>
#include <span>

#include "engine/model/kernel.hpp"
#include "formula/operator.hpp"

// What one pass does to a step of rows, in a form that both back ends follow.
namespace gpubatch::formula {

/// A function of an element's number within a step. It is a sum over the axes, where neighbours
/// that lie as they do in row order count as one.
struct Affine {
  struct Term {
    size_t divisor;
    size_t length;  ///< 0 for the first axis, which needs no remainder
    int64_t stride;
  };

  int64_t offset = 0;
  int64_t first_row_stride = 0;  ///< times the first row of the step
  std::vector<Term> terms{};     ///< the last axis first

  /// Over axes of these lengths, of which the first may be any.
  static Affine over(const Lengths& lengths, const std::vector<int64_t>& strides,
                     int64_t offset = 0);
};

/// An array that instructions read or write.
struct Operand {
  enum class Kind { window, table, temporary, output };
  Kind kind;
  size_t number;               ///< among those of its kind
  DType dtype = DType::int64;  ///< which also stands for words
  /// Of a table in a program over boxes: how far it moves with the box, along each axis but the
  /// first.
  std::vector<int64_t> origin_strides{};
};

/// Gives a word for each element, from those of earlier instructions.
struct Instruction {
  enum class Kind { constant, position, load, take, search, operation, choice };

  Kind kind;
  std::array<size_t, 3> arguments{};
  Op op{};
  Word word = 0;  ///< a constant; the row length for `take`; the table's length for `search`
  size_t operand = 0;
  Affine at{};
  size_t check = 0;  ///< which complaint, if it fails

  [[nodiscard]] size_t argument_count() const {
    return kind == Kind::choice ? 3 : kind == Kind::operation ? 2 : kind >= Kind::take ? 1 : 0;
  }
};

/// One sweep over a step's rows.
struct Stage {
  enum class Kind {
    write,   ///< stores its value
    fold,    ///< accumulates values: into the partial if it reduces the rows, else into temporaries
    select,  ///< finds a quantile within each row of a temporary; it has no code
    tally,   ///< counts keys in the bins of some intervals
    distinct,  ///< puts keys into a set
  };
  struct Result {
    size_t value;
    size_t second = 0;
    Accumulator accumulator{};
    size_t place = 0;  ///< an operand, or an offset in the partial
    size_t check = 0;
  };

  Kind kind;
  Lengths domain;  ///< its first length is that of all the rows
  std::vector<bool> reduced{};
  std::vector<Instruction> code{};
  std::vector<Result> results{};
  /// The temporary that has each row's group, which is `groups` for none. A write keeps group 0.
  std::optional<size_t> row_groups{};
  size_t groups = 1;

  Affine to{};  ///< of a write: where each element goes
  size_t source =
      0;  ///< of a select: the operand with its keys; of a tally: that with its intervals
  Quantile quantile{};
  size_t intervals = 0;  ///< of a tally: for each cell
  size_t bins = 0;       ///< of a tally: for each interval; of a set: its slots

  [[nodiscard]] size_t width() const { return elements_in(domain, 1); }
  [[nodiscard]] bool is_total() const { return reduced.front(); }
  /// Within a row: how many results it adds to, and how many of its elements go to each.
  [[nodiscard]] size_t kept() const;
  [[nodiscard]] size_t folded() const { return width() / kept(); }
  /// Gives an element's number among the results, or among the elements of its result.
  [[nodiscard]] Affine number_among(bool those_reduced) const;
  /// The inverse: gives what either number adds to the element's own.
  [[nodiscard]] Affine element_from(bool those_reduced) const;
  /// Of a tally. Its partial has the two extremes of every interval, and then all their bins.
  [[nodiscard]] size_t all_intervals() const { return groups * kept() * intervals; }
};

/// The part of an input that a step needs.
struct Window {
  size_t input;  ///< The number by which a checkpoint knows the source.
  const io::Source* source;
  int64_t row_stride;  ///< in its elements
  Range elements;      ///< those that row 0 needs
  bool is_dense;       ///< so it is read with what lies between its rows

  [[nodiscard]] size_t pitch() const {
    return is_dense ? static_cast<size_t>(std::abs(row_stride)) : elements.count;
  }
  [[nodiscard]] engine::Slice slice_for(Range rows) const;
  /// What to add to an instruction's index to find the element in that slice.
  [[nodiscard]] int64_t shift_for(Range rows) const;
};

/// Some states in a partial.
struct Segment {
  size_t offset;
  size_t count;
  std::optional<Accumulator> accumulator;  ///< none for a set, of `count` slots
};

struct Program {
  static constexpr size_t most_operands = 400;

  size_t step_rows = 1;  ///< at most
  size_t task_rows = 1;
  /// Floats within rows are added as if the rows were cut like this, whatever the steps and tasks
  /// really are. Without it, the order depends only on the shape of a cell.
  struct Order {
    size_t step_rows;
    size_t task_rows;
  };
  std::optional<Order> order{};
  std::vector<Stage> stages{};
  std::vector<Operand> operands{};
  std::vector<Window> windows{};
  std::vector<Table> tables{};
  std::vector<size_t> temporaries{};  ///< the words of each, for one row
  std::vector<Segment> segments{};
  size_t partial_bytes = 0;
  std::vector<std::string> complaints{};
  /// Set in a program over boxes. The slice of its output then starts at the box's first element.
  Lengths boxed_shape{};

  /// Folds one partial into another.
  void merge(std::byte* left, const std::byte* right) const;
  /// Where each operand's element 0 would be, in this step. The tables and temporaries are the
  /// kernel's own.
  [[nodiscard]] std::vector<std::uintptr_t> addresses(const engine::Work& work,
                                                      std::span<const Word* const> own_tables,
                                                      std::span<Word* const> own_temporaries) const;
};

/// Puts a key, which is 0 for none, into a set of so many slots.
void insert_key(Word* set, size_t slots, Word key);

std::unique_ptr<engine::Kernel> cpu_kernel(const Program& program,
                                           const engine::KernelSetup& setup);
/// Gives the kernels of all lanes, which share what is compiled.
std::function<std::unique_ptr<engine::Kernel>(const engine::KernelSetup&)> gpu_kernels(
    const Program& program);

}  // namespace gpubatch::formula
